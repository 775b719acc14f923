"""What stops a sandbox."""

FAILED = 125
"""The exit code when the sandbox itself fails, as with env(1) and timeout(1)."""


class SandboxError(Exception):
    """The message is for the user, and says what to do."""
