"""From a manifest to allocations under load, and the proof that no server was handed out twice."""

import json

import yaml

from demo.stage import ROOT, DemoError, console, follow, perform, show_playbook, start
from muster.loadtest.reports.text import describe

MANIFEST = "examples/fleet.yml"
REPORT = "reports/demo-audit.json"
PAGE = "reports/demo-audit.html"

_FLEET = yaml.safe_load((ROOT / MANIFEST).read_text())
_NAME, _SIZE = _FLEET["metadata"]["name"], _FLEET["spec"]["replicas"]
# This makes about 25 calls a second, because the fleet must not be used up before the scale-down begins.
_LOAD = ("--users", "10", "--spawn-rate", "10", "--pause", "0.4", "--run-time", "5m")


def deploy() -> None:
    """Apply a fleet and wait until its servers are Ready"""
    with start("ansible-playbook", "muster.agones.deploy_fleet", "-e", f"fleet_src={MANIFEST}") as playbook:
        follow(playbook, _NAME, _SIZE)


def allocate() -> None:
    """Allocate a server from a playbook"""
    show_playbook("examples/allocate.yml")


def race() -> None:
    """Allocate with Locust while the fleet is scaled to zero"""
    (ROOT / REPORT).unlink(missing_ok=True)
    scenario = ("-f", "loadtest/allocate.py", "--fleet", _NAME, "--headless", *_LOAD)
    reports = ("--audit-report", REPORT, "--html-report", PAGE)
    with (
        start("ansible-playbook", "dev/demo/scale_down.yml") as scale_down,
        start("locust", *scenario, *reports) as locust,
    ):
        try:
            follow(scale_down, _NAME, _SIZE)
        except DemoError as error:
            raise DemoError(f"{error}\nLocust's output:\n{locust.output}") from None
        locust.process.terminate()
        locust.process.wait()
        if (ROOT / REPORT).exists():
            report = json.loads((ROOT / REPORT).read_text())
            console.print(f"\n{describe(report)}\n  reports  {PAGE}, {REPORT}")
        locust.require_success()
    if not report["servers"]["received_during_scale_down"]:
        raise DemoError("No allocation overlapped the scale-down, so the audit says nothing of that race.")


def remove() -> None:
    """Delete the fleet without ending a match"""
    servers = json.loads((ROOT / REPORT).read_text())["servers"]
    show_playbook("dev/demo/remove.yml", "-e", f"matches={servers['received'] + servers['allocated_before']}")


if __name__ == "__main__":
    perform([deploy, allocate, race, remove])
