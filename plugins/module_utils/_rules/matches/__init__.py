"""The limits on a server's life, and what is stored about the match that they apply to."""
