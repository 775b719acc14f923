"""What the load must know about the faults that are in force."""

from dataclasses import dataclass, field


@dataclass
class Conditions:
    held_up: set[object] = field(default_factory=set)
    """The processes and links in which a request may be held up."""
    has_broken_neighbour: bool = False
