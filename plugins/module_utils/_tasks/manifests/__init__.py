"""Private. Reading a manifest from a task's options or a file, and applying it."""
