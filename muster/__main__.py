import sys

# `python -m` puts the working folder first, where a user's file would be taken for a library of the same name.
if not sys.flags.safe_path:
    del sys.path[0]

from muster.cli import main

main()
