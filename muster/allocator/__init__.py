"""The allocator. One replica decides, and the others forward to it."""
