"""Private. What a game's SDK calls change in its GameServer, and which SDK versions work."""
