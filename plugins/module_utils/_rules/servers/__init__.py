"""Private. One GameServer: its states, its next step, its Pod, its ports, and its counters and lists."""
