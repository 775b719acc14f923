import json
from pathlib import Path

import yaml

from tests.support.metrics import promtool

RULES = Path(__file__).parents[3] / "roles/control_plane/files/alerts.yml"
ARENA = 'namespace="games",name="arena"'
REQUESTS = "agones_gameserver_allocations_duration_seconds"
EXPIRY = "muster_allocator_certificate_expiry_timestamp_seconds"
DAY = 86400
HEALTHY = {
    'muster_leader{component="controller",pod="a"}': "1+0",
    'muster_leader{component="controller",pod="b"}': "0+0",
    'muster_leader{component="allocator"}': "1+0",
    f'agones_fleets_replicas_count{{{ARENA},type="ready"}}': "3+0",
    f'agones_fleets_replicas_count{{{ARENA},type="desired"}}': "9+0",
    'agones_fleets_replicas_count{namespace="games",name="parked",type="ready"}': "0+0",
    'agones_fleets_replicas_count{namespace="games",name="parked",type="desired"}': "0+0",
    'agones_fleets_replicas_count{namespace="games",name="asleep",type="ready"}': "0+0",
    'agones_fleets_replicas_count{namespace="games",name="asleep",type="desired"}': "2+0",
    'agones_fleet_autoscalers_buffer_size{namespace="games",name="night",fleet_name="asleep"}': "0+0",
    f'muster_fleet_condition{{{ARENA},type="Stalled"}}': "0+0",
    'agones_gameservers_total{namespace="games",fleet_name="arena",type="Unhealthy"}': "40+0",
    f"agones_fleet_autoscalers_able_to_scale{{{ARENA}}}": "1+0",
    f"agones_fleet_autoscalers_limited{{{ARENA}}}": "1+0",
    f"agones_fleet_autoscalers_desired_replicas_count{{{ARENA}}}": "9+0",
    f'agones_fleet_autoscalers_buffer_limits{{{ARENA},type="max"}}': "20+0",
    'muster_allocation_requests_total{fleet_name="arena",status="Allocated"}': "0+100",
    'muster_allocation_requests_total{fleet_name="arena",status="UnAllocated"}': "0+1",
    f'{REQUESTS}_bucket{{le="0.5"}}': "0+100",
    f'{REQUESTS}_bucket{{le="3"}}': "0+100",
    f'{REQUESTS}_bucket{{le="+Inf"}}': "0+100",
    f'{EXPIRY}{{use="server"}}': f"{15 * DAY}+0",
    f'{EXPIRY}{{use="client_issuer"}}': f"{15 * DAY}+0",
    f'{EXPIRY}{{use="retiring"}}': "60+0",
}
# The alerts, a part of the series that goes wrong, and its values; None if the series is gone.
TROUBLES = [
    ("MusterHasNoLeader", 'pod="a"', "0+0"),
    ("MusterHasNoLeader", 'component="allocator"', None),
    ("FleetHasNoReadyServer", 'name="arena",type="ready"', "0+0"),
    ("FleetHasNoReadyServer", "buffer_size", "1+0"),
    ("FleetIsStalled", "Stalled", "1+0"),
    ("GameServersAreFailing", "Unhealthy", "40+2"),
    ("AutoscalerCannotScale", "able_to_scale", "0+0"),
    ("AutoscalerIsAtItsMaximum", "desired_replicas_count", "20+0"),
    ("AllocationsAreRefused", "UnAllocated", "0+10"),
    ("AllocationsAreSlow", 'le="0.5"', "0+50"),
    ("MusterCertificateExpiresSoon", 'use="server"', f"{13 * DAY}+0"),
    ("MusterCertificateExpiresSoon", 'use="client_issuer"', f"{DAY}+0"),
    ("MusterCertificateExpiresSoon MusterCertificateIsAboutToExpire", 'use="server"', f"{DAY}+0"),
]


def scenario(series, alerts):
    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts.split()]
    question = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{values}x25"} for name, values in series.items() if values],
        "promql_expr_test": [{"expr": question, "eval_time": "20m", "exp_samples": firing}],
    }


def test_the_rules_are_valid():
    checked = promtool("check", "rules", RULES)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_example_is_the_role_s_file():
    assert (Path(__file__).parents[3] / "examples/prometheus/alerts.yml").samefile(RULES)


def test_each_alert_fires_on_its_own_trouble_and_on_nothing_else(tmp_path):
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == {
        alert for alerts, _, _ in TROUBLES for alert in alerts.split()
    }
    tests = [scenario(HEALTHY, "")]
    for alerts, part, values in TROUBLES:
        tests.append(scenario(HEALTHY | {name: values for name in HEALTHY if part in name}, alerts))
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    tested = promtool("test", "rules", tmp_path / "test.yml")
    assert tested.returncode == 0, tested.stdout + tested.stderr
