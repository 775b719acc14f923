---
minor_changes:
  - >-
    The command ``muster check-game`` runs a game beside the real sidecar, with no cluster. It reports whether the game
    calls Ready, pings often enough, notices its allocation, survives a restart of the sidecar and exits when it should.
    It lists the SDK methods that the game used, for the upgrade playbook, and writes a JUnit report.
  - The example game ``examples/arena.py`` watches its server, and opens the watch again after a restart of the sidecar.
