"""Closed-loop load: each client sends its next request when the last is answered."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import aiohttp

from muster.kube import ApiError

Request: TypeAlias = Callable[[], Awaitable[str]]
"""A request returns the name of the server that it allocated."""

_Item = TypeVar("_Item")


@dataclass
class Burst:
    seconds: float = 0
    latencies: list[float] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def rate(self) -> float:
        """Only distinct servers count, so that neither a quick failure nor a repeated reply looks like speed."""
        return len(set(self.servers)) / self.seconds

    @property
    def repeats(self) -> int:
        return len(self.servers) - len(set(self.servers))

    def milliseconds(self, percent: float) -> float:
        return 1000 * percentile(self.latencies, percent)

    async def send(self, request: Request) -> None:
        began = time.perf_counter()
        try:
            self.servers.append(await request())
        except (ApiError, aiohttp.ClientError, TimeoutError) as error:
            self.errors.append(str(error) or type(error).__name__)
        self.latencies.append(time.perf_counter() - began)


def percentile(values: Sequence[float], percent: float) -> float:
    """Use the nearest rank, so that the result is always a value that was measured."""
    return sorted(values)[max(math.ceil(len(values) * percent / 100), 1) - 1]


async def for_each(items: Iterable[_Item], work: Callable[[_Item], Awaitable[object]], clients: int) -> None:
    remaining = iter(items)

    async def client() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*(client() for _ in range(clients)))


async def burst(requests: Iterable[Request], clients: int) -> Burst:
    result, began = Burst(), time.perf_counter()
    await for_each(requests, result.send, clients)
    result.seconds = time.perf_counter() - began
    return result
