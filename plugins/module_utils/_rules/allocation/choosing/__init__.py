"""Private. Which server a request gets, and the indexes that find it quickly."""
