"""Private. What a takeover makes of Agones' installation: the settings that it carries, and those that it leaves."""
