"""Muster's container image, built as a file with no daemon."""
