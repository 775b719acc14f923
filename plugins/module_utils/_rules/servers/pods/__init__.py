"""Private. A server's Pod: how it is built, and what its status means for the server."""
