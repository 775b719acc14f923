"""The types that the pytest fixtures `muster_cluster` and `muster_faults` give to a test.

The names below are public. The modules of this package are not.
"""

from muster.sandbox.faults.client import Fault
from muster.sandbox.faults.request import FaultError, Outcome
from muster.testing.cluster import Cluster
from muster.testing.errors import ClusterError, NoServerError
from muster.testing.faults import Faults
from muster.testing.game import Game
from muster.testing.snapshots import Fleet, Server

__all__ = [
    "Cluster",
    "ClusterError",
    "Fault",
    "FaultError",
    "Faults",
    "Fleet",
    "Game",
    "NoServerError",
    "Outcome",
    "Server",
]
