"""Reading Prometheus' text format, and running its own checker."""

import shutil
import subprocess
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def having(self, metric=None, /, **labels):
        return [each for each in self.samples if metric in (None, each.name) and labels.items() <= each.labels.items()]

    def value(self, metric, /, **labels):
        """Of the one series that has these labels."""
        found = self.having(metric, **labels)
        assert len(found) == 1, f"{metric} {labels}: {found}"
        return found[0].value


def health_port(sandbox, service):
    argv = sandbox.services.program(service).argv
    return int(argv[argv.index("--health-port") + 1])


def scrape(sandbox, service):
    with urlopen(f"http://127.0.0.1:{health_port(sandbox, service)}/metrics", timeout=30) as reply:
        return Scrape(reply.read().decode())


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; it is in Debian's prometheus package")


def promtool(*arguments, text=None):
    argv = [installed("promtool"), *map(str, arguments)]
    return subprocess.run(argv, input=text, capture_output=True, text=True, check=False)
