"""A process that ends as a container does: with everything that it started."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from muster.sandbox.family import signal_on_parent_death
from muster.sandbox.process.launch import Launch


@asynccontextmanager
async def started(argv: Sequence[str], launch: Launch, output: int) -> AsyncIterator[asyncio.subprocess.Process]:
    """Raises OSError if it cannot start. On leaving, its whole process group is killed."""
    process = await asyncio.create_subprocess_exec(
        *argv,
        env=launch.environment,
        cwd=launch.folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=partial(signal_on_parent_death, signal.SIGKILL),
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
