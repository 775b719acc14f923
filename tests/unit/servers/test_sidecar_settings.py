import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import build_pod
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import (
    DEFAULT_RESOURCES,
    Sidecar,
    sidecar_resources,
    sidecar_security_context,
)
from tests.support.objects import server


def test_given_values_are_merged_over_the_defaults_and_null_removes_one():
    resources = sidecar_resources({"requests": {"memory": None}, "limits": {"cpu": 0.5}}, "")
    assert resources == {"requests": {"cpu": "30m"}, "limits": DEFAULT_RESOURCES["limits"] | {"cpu": 0.5}}
    context = sidecar_security_context({"seccompProfile": None, "runAsGroup": 7}, "", assigned_user_ids=False)
    assert (context["runAsUser"], context["runAsGroup"], "seccompProfile" in context) == (1000, 7, False)
    assert "runAsUser" not in sidecar_security_context({}, "", assigned_user_ids=True)


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ("big", ""),
        ({"limit": {}}, ".limit"),
        ({"limits": []}, ".limits"),
        ({"limits": {"mem": "1Gi"}}, ".limits.mem"),
        *(({"limits": {"memory": each}}, ".limits.memory") for each in ("1GB", "256m", 256, 0, "32Mi", "1e3Mi", {})),
        *(({"requests": {"cpu": each}}, ".requests.cpu") for each in (-1, True, " 1", "", float("nan"))),
        ({"requests": {"memory": "4Gi"}}, ".limits.memory"),
        ({"limits": {"cpu": "10m"}}, ".limits.cpu"),
    ],
)
def test_a_mistake_in_the_resources_is_named(given, field):
    with pytest.raises(InvalidError) as caught:
        sidecar_resources(given, "it")
    assert caught.value.field == f"it{field}"


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"fsGroup": 1}, "fsGroup"),
        *(({"runAsUser": each}, "runAsUser") for each in ("1000", -1, 2**31, True, 0)),
        ({"runAsNonRoot": "yes"}, "runAsNonRoot"),
        ({"capabilities": {"drop": "ALL"}}, "capabilities.drop"),
        ({"seccompProfile": {"type": "runtime/default"}}, "seccompProfile.type"),
        ({"seccompProfile": {"type": None}}, "seccompProfile.type"),
        ({"seccompProfile": {"type": "Localhost"}}, "seccompProfile"),
        ({"privileged": True}, "allowPrivilegeEscalation"),
    ],
)
def test_a_mistake_in_the_security_context_is_named(given, field):
    with pytest.raises(InvalidError) as caught:
        sidecar_security_context(given, "it", assigned_user_ids=False)
    assert caught.value.field == f"it.{field}"


@pytest.mark.parametrize(("cpu", "seconds"), [(None, 60), (2, 60), ("30m", 201)])
def test_a_small_cpu_limit_gives_the_sidecar_longer_to_start(cpu, seconds):
    pod = build_pod(server("a"), Sidecar("sidecar:1", resources=sidecar_resources({"limits": {"cpu": cpu}}, "")))
    probe = pod["spec"]["initContainers"][0]["livenessProbe"]
    assert probe["failureThreshold"] * probe["periodSeconds"] == seconds
