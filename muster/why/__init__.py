"""`muster why`, which says what became of a match."""
