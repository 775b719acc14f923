"""What the API server makes of a FleetAutoscaler. Those with an address are only ever sent as dry runs."""

import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEET_AUTOSCALERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from tests.support.autoscalers import autoscaler, buffer, policy

URL = {"url": "http://127.0.0.1/scale"}
SERVICE = {"service": {"name": "sizer", "namespace": "games"}}


def counter(**fields):
    return policy("Counter", {"key": "rooms", "bufferSize": 5, "maxCapacity": 50} | fields)


def schedule(**fields):
    return policy("Schedule", {"policy": buffer()} | fields)


def period(**fields):
    return schedule(activePeriod=fields)


REFUSED = [
    ({"type": "Buffer"}, "spec.policy.buffer"),
    ({"type": "Guess"}, "spec.policy.type"),
    *[(buffer(size, minReplicas=1), "buffer.bufferSize") for size in (0, -1, "0%", "100%", "5", "lots")],
    (buffer(5, 4), "buffer.maxReplicas"),
    (buffer(5, minReplicas=4), "buffer.minReplicas"),
    (buffer(5, 9, minReplicas=10), "buffer.minReplicas"),
    (buffer("20%"), "buffer.minReplicas"),
    (counter(maxCapacity=4), "counter.maxCapacity"),
    *[(counter(minCapacity=least), "counter.minCapacity") for least in (4, 51)],
    (counter(bufferSize="20%"), "counter.minCapacity"),
    (policy("List", bufferSize=5, maxCapacity=50), "list.key"),
    (policy("Rate", minBufferSize=2), "rate.maxReplicas"),
    (policy("Rate", maxReplicas=9, minBufferSize=5, maxBufferSize=4), "rate.maxBufferSize"),
    *[(policy("Webhook", both), "exactly one of url and service") for both in ({}, URL | SERVICE)],
    *[(policy("Webhook", url=url), "webhook.url") for url in ("sizer/scale", "ftp://127.0.0.1/", "http:///scale")],
    (policy("Webhook", URL | {"caBundle": "not base64!"}), "webhook.caBundle"),
    (policy("Wasm", {"from": {"url": URL}, "hash": "abc"}), "wasm.hash"),
    (schedule(between={"start": "2101-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z"}), "between.end"),
    (schedule(between={"end": "2001-01-01T00:00:00Z"}), "spec.policy.schedule.between.end: has passed"),
    (schedule(between={"start": "tomorrow"}), "between.start"),
    *[(period(startCron=cron), "startCron") for cron in ("* * * *", "60 * * * *", "0 24 * * *", "TZ=UTC 0 0 * * *")],
    *[(period(startCron=cron), "startCron") for cron in ("@reboot", "@DAILY", "@every", "@every day", "@daily 5")],
    (period(timezone="Mars/Olympus"), "timezone"),
    *[(period(duration=duration), "duration") for duration in ("2 days", "-1h", "5")],
    (schedule(policy={"type": "Schedule"}), "schedule.policy.type"),
    (schedule(policy=buffer(5, 4)), "schedule.policy.buffer.maxReplicas"),
    (policy("Chain", []), "spec.policy.chain"),
    (policy("Chain", [{"type": "Chain"}]), "chain[0].type"),
    (policy("Chain", [buffer() | {"id": "a"}] * 2), "an id of its own"),
    (policy("Chain", [buffer(), period(startCron="daily")]), "chain[1].schedule.activePeriod.startCron"),
]
ACCEPTED = [
    buffer(5, minReplicas=0),
    buffer("99%", minReplicas=1),
    policy("Webhook", SERVICE),
    *[period(startCron=cron, duration="2h") for cron in ("@daily", "@hourly", "@annually", "@every 1h30m")],
    policy("Chain", [buffer(), counter(), period(timezone="", startCron="", duration="")]),
    policy(
        "Chain", [period(timezone="Europe/Berlin", startCron="*/15 8-17,22 ? JAN-mar fri", duration="1.5h30s")] * 32
    ),
]


def test_mistakes_are_refused_with_their_field(api):
    for chosen, words in REFUSED:
        with pytest.raises(RejectedError) as raised:
            api.create(FLEET_AUTOSCALERS, "default", autoscaler(chosen), dry_run=True)
        assert words in str(raised.value), chosen


def test_valid_policies_are_stored_as_given(api):
    for chosen in ACCEPTED:
        assert api.create(FLEET_AUTOSCALERS, "default", autoscaler(chosen), dry_run=True)["spec"]["policy"] == chosen


def test_defaults(api):
    manifest = autoscaler(policy("Wasm", {"from": {"url": URL}}))
    del manifest["spec"]["sync"]
    spec = api.create(FLEET_AUTOSCALERS, "default", manifest, dry_run=True)["spec"]
    assert spec["sync"] == {"type": "FixedInterval", "fixedInterval": {"seconds": 30}}
    assert spec["policy"]["wasm"]["function"] == "scale"


def test_a_schedule_that_has_ended_does_not_block_an_update(api, namespace):
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(schedule()))
    ended = schedule(between={"end": timestamp(time.time() - 60)})
    assert api.patch(FLEET_AUTOSCALERS, namespace, "scaler", {"spec": {"policy": ended}})["spec"]["policy"] == ended
