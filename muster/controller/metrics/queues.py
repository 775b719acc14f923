"""Figures of the controllers' work queues, which show whether the leader keeps up."""

from collections.abc import Iterator, Sequence

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from muster.kube import WorkQueue
from muster.kube.queue import PASS_SECONDS
from muster.service.metrics import LATENCY_BUCKETS

_PREFIX = "agones_k8s_client_workqueue_"
_LABELS = ("queue_name",)


def _histogram(name: str, meaning: str) -> Histogram:
    return Histogram(_PREFIX + name, meaning, _LABELS, buckets=LATENCY_BUCKETS, registry=None)


def _gauge(name: str, meaning: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(_PREFIX + name, meaning, labels=_LABELS)


def _counter(name: str, meaning: str) -> CounterMetricFamily:
    return CounterMetricFamily(_PREFIX + name, meaning, labels=_LABELS)


class QueueMetrics:
    def __init__(self, queues: Sequence[WorkQueue]) -> None:
        self._queues = queues
        self._waits = _histogram("latency_seconds", "The time that an object waited for its pass.")
        self._passes = _histogram("work_duration_seconds", "The time that a pass took.")
        for queue in queues:
            self._time(queue)

    def _time(self, queue: WorkQueue) -> None:
        waits, passes = self._waits.labels(queue.name), self._passes.labels(queue.name)

        def observe(waited: float, took: float) -> None:
            waits.observe(waited)
            passes.observe(took)

        queue.on_pass = observe

    def families(self) -> Iterator[Metric]:
        depth = _gauge("depth", "Objects that wait for a pass.")
        added = _counter("items_total", "Objects queued.")
        retries = _counter("retries_total", "Passes that failed or met a conflict.")
        unfinished = _gauge("unfinished_work_seconds", "The summed age of the passes under way.")
        longest = _gauge("longest_running_processor", "The age of the oldest pass under way, in microseconds.")
        stuck = GaugeMetricFamily("agones_healthcheck_status", "Whether a queue has a stuck pass.", labels=["check"])
        for queue in self._queues:
            ages = queue.unfinished()
            depth.add_metric([queue.name], queue.depth)
            added.add_metric([queue.name], queue.added)
            retries.add_metric([queue.name], queue.retries)
            unfinished.add_metric([queue.name], sum(ages))
            longest.add_metric([queue.name], 1e6 * max(ages, default=0))
            stuck.add_metric([f"{queue.name}-workerqueue"], max(ages, default=0) > PASS_SECONDS / 2)
        yield from (depth, added, retries, unfinished, longest, stuck, *self._waits.collect(), *self._passes.collect())
