"""What the game and the command that plays it have printed."""

from typing import BinaryIO

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable

_KEPT_BYTES = 64 * 1024


class Output:
    """Keeps the end in memory, and writes everything to the log if there is one."""

    def __init__(self, log: BinaryIO | None) -> None:
        self._log = log
        self._end = b""

    def add(self, chunk: bytes) -> None:
        self._end = (self._end + chunk)[-_KEPT_BYTES:]
        if self._log:
            self._log.write(chunk)

    def mark(self, step: str) -> None:
        """Shows where one of the check's steps falls among the game's lines."""
        line_end = "\n" if self._end[-1:] not in (b"", b"\n") else ""
        self.add(f"{line_end}[check-game] {step}\n".encode(errors="backslashreplace"))

    def lines(self) -> list[str]:
        """As text that neither a terminal nor an XML parser would obey."""
        return [printable(line.decode(errors="backslashreplace").expandtabs()) for line in self._end.splitlines()]
