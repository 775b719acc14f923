"""`muster init`: writes a small repository that deploys a fleet and tests it."""
