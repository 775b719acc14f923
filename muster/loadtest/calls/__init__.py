"""The calls for servers that Locust's users make."""
