"""What stops a sandbox, and how the user hears of it."""

import sys

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines

FAILED = 125
"""The exit code when the sandbox itself fails, as with env(1) and timeout(1)."""


class SandboxError(Exception):
    """The message is for the user, and says what to do."""


def report(problem: object) -> None:
    """A message may quote a log or the cluster, so the terminal must not obey it."""
    print(printable_lines(f"muster sandbox: {problem}"), file=sys.stderr, flush=True)


def shell_code(code: int) -> int:
    """A process's exit code as a shell gives it: 128 + N if signal N ended it."""
    return code if code >= 0 else 128 - code
