"""Which Kubernetes a sandbox runs."""

import re
from collections.abc import Iterable

from ansible_collections.muster.agones.plugins.module_utils._rules.install.preflight import OLDEST_KUBERNETES

OLDEST = ".".join(map(str, OLDEST_KUBERNETES))
"""The oldest release that Muster can be installed on."""
NEWEST = "1.34.3"
"""The newest that Muster is tested with, and the sandbox's default."""
VARIABLE = "MUSTER_SANDBOX_KUBERNETES_VERSION"

_VERSION = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?")


def numbers(version: str) -> tuple[int, ...]:
    """Two or three numbers, or none if the text is not a version."""
    match = _VERSION.fullmatch(version)
    return tuple(int(part) for part in match.groups() if part) if match else ()


def supported(versions: Iterable[str]) -> list[str]:
    """Oldest first."""
    return sorted({each for each in versions if numbers(each) >= OLDEST_KUBERNETES}, key=numbers)


def newest_match(wanted: str, versions: Iterable[str]) -> str | None:
    start = numbers(wanted)
    matches = [each for each in supported(versions) if start and numbers(each)[: len(start)] == start]
    return matches[-1] if matches else None


def flaw(wanted: str) -> str | None:
    """Why no download could give this version."""
    if not numbers(wanted):
        return f"{wanted!r} is not a version such as {OLDEST} or {NEWEST}"
    if numbers(wanted) < OLDEST_KUBERNETES:
        return f"{wanted} is too old, because Muster needs Kubernetes {OLDEST} or later"
    return None
