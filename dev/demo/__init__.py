"""`make demo`. Each tour is a module that runs as the command of a sandbox."""
