"""The controllers. Each reads the caches, asks a rule what to do, and writes conditionally."""
