"""The metric of when the certificates in use expire."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from prometheus_client.core import GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._connection import chains

_MOST_FOR_A_USE = 20
_LONGEST_SUBJECT = 128

_Source: TypeAlias = Callable[[], Iterable[tuple[bytes, bytes]]]
"""Returns pairs of a chain that we present, and the issuers that we trust on the same connections."""


class Expiries:
    def __init__(self) -> None:
        self._sources: list[tuple[str, str, _Source]] = []

    def add(self, chains_use: str, issuers_use: str, source: _Source) -> None:
        self._sources.append((chains_use, issuers_use, source))

    def families(self) -> Iterator[Metric]:
        ends: dict[str, dict[str, float]] = defaultdict(dict)
        for use, subject, end in self._certificates():
            ends[use][subject] = min(end, ends[use].get(subject, end))
        family = GaugeMetricFamily(
            "muster_allocator_certificate_expiry_timestamp_seconds",
            "When a certificate that the allocator serves or trusts expires.",
            labels=["use", "subject"],
        )
        for use, by_subject in ends.items():
            for subject, end in sorted(by_subject.items(), key=lambda each: each[1])[:_MOST_FOR_A_USE]:
                family.add_metric([use, subject], end)
        yield family

    def _certificates(self) -> Iterator[tuple[str, str, float]]:
        for chains_use, issuers_use, source in self._sources:
            for chain, trusted in source():
                # A bundle may keep an issuer's earlier certificate beside the one that renewed it.
                by_age = sorted(chains.read(trusted), key=lambda each: each.not_valid_after_utc)
                issuers = {each.subject: each for each in by_age}.values()
                for use, certificates in ((chains_use, chains.read(chain)), (issuers_use, issuers)):
                    for each in certificates:
                        yield (
                            "retiring" if chains.is_for_an_overlap(each) else use,
                            each.subject.rfc4514_string()[:_LONGEST_SUBJECT],
                            each.not_valid_after_utc.timestamp(),
                        )
