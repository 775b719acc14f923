"""A real Prometheus on loopback, with the scrape job, the alert rules and the dashboard's queries that Muster ships."""

import json
import re
import subprocess
import time
from contextlib import contextmanager

import urllib3
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from tests.support.manual import ROOT
from tests.support.metrics import installed
from tests.support.services import free_port
from tests.support.waiting import eventually

ALERTS = ROOT / "roles/control_plane/files/alerts.yml"
SCRAPE_JOB = ROOT / "examples/prometheus/scrape.yml"
DASHBOARD = json.loads((ROOT / "roles/control_plane/files/dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}


def expanded(query, namespace=".*", fleet=".*"):
    """With the values that Grafana would put in."""
    values = {"namespace": namespace, "fleet": fleet, "__range": "1h", "__rate_interval": "4s"}
    return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], query)


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.started_at = time.time()

    def get(self, route, **fields):
        try:
            reply = urllib3.request("GET", f"{self.url}/api/v1/{route}", fields=fields, retries=False, timeout=30)
        except urllib3.exceptions.NewConnectionError as error:
            raise AssertionError("Prometheus does not listen") from error
        assert reply.status == 200, (fields, reply.data)
        return reply.json()["data"]

    def now(self, query):
        return self.get("query", query=query)["result"]

    def since_start(self, query):
        return self.get("query_range", query=query, start=self.started_at, end=time.time(), step=1)["result"]

    def shown(self, title, **choices):
        """A panel's current values, by their legend."""
        return {
            re.sub(r"{{(\w+)}}", r"{\1}", target["legendFormat"]).format(**each["metric"]): float(each["value"][1])
            for target in PANELS[title]["targets"]
            for each in self.now(expanded(target["expr"], **choices))
        }


def _discovered(component, port):
    """What Prometheus would learn from Kubernetes about a Pod that the role made."""
    role = yaml.safe_load((ROOT / "roles/control_plane/vars/main.yml").read_text())
    labels = role["__control_plane_agones_labels"][component] | {"app.kubernetes.io/name": f"muster-{component}"}
    facts = {f"label_{re.sub(r'[./]', '_', key)}": value for key, value in labels.items()}
    facts |= {"name": f"muster-{component}-{port}", "container_port_name": "http"}
    return {
        "targets": [f"127.0.0.1:{port}"],
        "labels": {f"__meta_kubernetes_pod_{key}": value for key, value in facts.items()},
    }


@contextmanager
def prometheus(folder, health_ports):
    """`health_ports` lists the ports of each component's replicas."""
    config = yaml.safe_load(SCRAPE_JOB.read_text())
    (job,) = config["scrape_configs"]
    assert job.pop("kubernetes_sd_configs")[0]["namespaces"]["names"] == [SYSTEM_NAMESPACE]
    job["static_configs"] = [_discovered(name, port) for name, ports in health_ports.items() for port in ports]
    config |= {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(ALERTS)]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    argv = [
        installed("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with subprocess.Popen(argv) as process:
        try:
            running = Prometheus(port)
            eventually(lambda: running.now("1"))
            yield running
        finally:
            process.kill()
