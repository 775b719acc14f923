"""The SDK's methods, and the two ways in which a game calls them: gRPC and REST."""
