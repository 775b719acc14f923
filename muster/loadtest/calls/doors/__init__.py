"""The ways to ask for a server. Each sends only what Agones' API defines, and never repeats a call."""
