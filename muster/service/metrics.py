"""The /metrics route, and what every service reports there."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

NO_FLEET = "none"
LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2, 3, 5, 10)

# No Prometheus scrapes more rarely than this.
LONGEST_SCRAPE_INTERVAL = 300

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


def from_zero(
    families: Callable[[], Iterable[Metric]], clock: Callable[[], float] = time.monotonic
) -> Callable[[], Iterable[Metric]]:
    """For counters and histograms: a series is 0 in the first scrape that has it, and has its value from the next.

    Prometheus sees only the change between two scrapes. It would miss all that a new process or leader counted first.
    """
    known: set[tuple[str, ...]] = set()
    scraped_at = clock()

    def collect() -> Iterable[Metric]:
        nonlocal known, scraped_at
        # To a Prometheus that has only just arrived, old counts must not look like a burst.
        is_watched = clock() - scraped_at <= LONGEST_SCRAPE_INTERVAL
        found, scraped = list(families()), set()
        for family in found:
            for at, sample in enumerate(family.samples):
                scraped.add(series := (sample.name, *sample.labels.values()))
                if is_watched and series not in known:
                    family.samples[at] = sample._replace(value=0)
        known, scraped_at = scraped, clock()
        return found

    return collect


class AtScrapeTime(Collector):
    def __init__(self, families: Callable[[], Iterable[Metric]]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families()


class Metrics:
    def __init__(self, service: str) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._service = service
        self._leading = False
        ProcessCollector(registry=self.registry)
        self.add(self._leader)

    def add(self, families: Callable[[], Iterable[Metric]]) -> None:
        self.registry.register(AtScrapeTime(families))

    @contextmanager
    def leading(self, *sources: Callable[[], Iterable[Metric]]) -> Iterator[None]:
        """Only a leader reports the cluster's state, so a sum over the replicas counts everything once."""
        collector = AtScrapeTime(lambda: (family for source in sources for family in source()))
        self.registry.register(collector)
        self._leading = True
        try:
            yield
        finally:
            self._leading = False
            self.registry.unregister(collector)

    def served_by(self, app: web.Application) -> web.Application:
        async def scrape(_request: web.Request) -> web.Response:
            return web.Response(body=generate_latest(self.registry), headers={"Content-Type": _TEXT_FORMAT})

        app.router.add_get("/metrics", scrape)
        return app

    def _leader(self) -> Iterator[Metric]:
        family = GaugeMetricFamily("muster_leader", "Whether this replica leads its service.", labels=["component"])
        family.add_metric([self._service], self._leading)
        yield family
