"""The whole cycle of a match: create, Ready, allocate, shut down, replace."""
