"""Private. The certificates of the allocator and its clients, whether the role or another issuer makes them."""
