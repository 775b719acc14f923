"""Starting and stopping a service."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from muster.kube import ConfigError
from muster.service.logs import start_logging


class StartError(Exception):
    """The service cannot start as it is configured."""


def _run_on_uvloop(main: Coroutine[Any, Any, None]) -> None:
    import uvloop  # Imported here because a sidecar does not use it, and should not pay for its memory.

    uvloop.run(main)


def _log_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # uvloop writes to its own closed transport if a call is cancelled just as its TLS handshake ends. Nothing is lost.
    if context["message"] == "Fatal error on SSL protocol" and "the handler is closed" in str(context["exception"]):
        return
    loop.default_exception_handler(context)


def run_service(
    name: str,
    serve: Callable[[asyncio.Event], Coroutine[Any, Any, None]],
    level: int = logging.INFO,
    run: Callable[[Coroutine[Any, Any, None]], None] = _run_on_uvloop,
) -> None:
    """Run `serve`, which returns once the event that it is given is set by SIGTERM or SIGINT."""

    async def main() -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        loop.set_exception_handler(_log_loop_error)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stopping.set)
        await serve(stopping)

    start_logging(level)
    # Caches hold millions of small objects and no cycles, so frequent collections would only add pauses.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    try:
        run(main())
    except* (ConfigError, InvalidError, StartError) as errors:
        cause: BaseException = errors
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        print(printable_lines(f"muster {name}: {cause}"), file=sys.stderr)
        sys.exit(2)


@asynccontextmanager
async def running(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run endless jobs beside the block. A job's failure ends the block, and the block's end cancels the jobs."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield
        for task in tasks:
            task.cancel()
