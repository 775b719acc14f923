"""Private. Fleets and their GameServerSets: scaling, rollouts, status and the total of allocations."""
