"""Muster's services and command line. Only the command line and the network APIs are public."""
