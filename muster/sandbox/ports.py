"""Free loopback ports that stay ours until their programs listen, and while those restart."""

import random
import socket

from muster.sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"

# Below the ports that Linux gives to outgoing connections.
_CANDIDATES = range(20000, 32000)

# The kernel releases these when the process ends, however it ends.
_claims: list[socket.socket] = []


def claim_port() -> int:
    for port in random.sample(_CANDIDATES, 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0muster-sandbox-port-{port}")
            with socket.socket() as trial:
                trial.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise SandboxError(f"found no free port from {_CANDIDATES[0]} to {_CANDIDATES[-1]} on {LOOPBACK}: is it up?")
