"""Enforces the limits on a match, and reports how each match ended."""
