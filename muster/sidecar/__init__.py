"""The SDK server that runs beside each game."""
