"""Private. The work of match_info and match_limits."""
