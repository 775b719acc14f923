"""A sandbox's faults, for one test."""

from collections.abc import Callable

from muster.sandbox.faults.client import Fault
from muster.sandbox.faults.request import Kind, Request
from muster.testing.snapshots import Server, name_from


class Faults:
    """A fault lasts until its `heal`, the end of its `with` block, or the end of the test.

    The first one waits for the tests that are running beside this one. Others then wait until this one has ended.
    """

    def __init__(self, begin: Callable[[Request], Fault], namespace: str) -> None:
        self._begin = begin
        self._namespace = namespace

    def kill_node(self, node: str = "") -> Fault:
        """By default, the node that has the most of this namespace's matches."""
        return self._begin(Request(Kind.NODE_DIES, self._namespace, node=node))

    def drain_node(self, node: str = "") -> Fault:
        """Cordons the node and keeps asking to evict its Pods, as `kubectl drain` does."""
        return self._begin(Request(Kind.NODE_DRAINED, self._namespace, node=node))

    def crash_game(self, server: Server | str = "") -> Fault:
        """By default, a server of this namespace that has a match, or else a Ready one."""
        return self._begin(Request(Kind.GAME_CRASHES, self._namespace, server=name_from(server)))

    def kill_allocator(self) -> Fault:
        """Kills the replica that leads. Healing starts it again."""
        return self._begin(Request(Kind.ALLOCATOR_KILLED))

    def lose_replies(self, count: int = 1) -> Fault:
        """The next allocations through `allocator_url` are stored, but their callers hear only a closed connection."""
        return self._begin(Request(Kind.REPLY_LOST, replies=count))

    def slow_api(self, seconds: float = 2) -> Fault:
        """Each call from the controller or an allocator to the API server takes this much longer."""
        return self._begin(Request(Kind.API_SLOW, delay=seconds))
