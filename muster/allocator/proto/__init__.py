"""The allocator's wire format. `make protos` generates the Python files."""
