"""Private. The work of the allocation module, which writes directly or asks the allocation API."""
