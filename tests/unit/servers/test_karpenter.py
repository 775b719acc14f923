import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    AUTOSCALER_EVICT_ANNOTATION as EVICT,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    KARPENTER_ANNOTATION as SPARE,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import POD_METADATA_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import build_pod
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod_metadata import pod_metadata_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import Sidecar
from muster.kube.trim import pod_essentials
from tests.support.fleets import server_spec
from tests.support.objects import patched, server, stored


def settled(subject, pod):
    if patch := pod_metadata_patch(subject, pod_essentials(pod)):
        pod = patched(pod, patch)
    assert pod_metadata_patch(subject, pod_essentials(pod)) is None
    return pod


def annotated(obj, annotations):
    return merged(obj, {"metadata": {"annotations": annotations}})


def spared(pod):
    return pod["metadata"]["annotations"].get(SPARE)


@pytest.mark.parametrize(
    ("safe", "template", "match", "when_idle", "in_match"),
    [
        ("Never", {}, {}, "true", "true"),
        ("OnUpgrade", {}, {}, "true", "true"),
        ("Always", {}, {}, None, None),
        ("Always", {}, {EVICT: "false"}, None, "true"),
        ("Always", {}, {SPARE: "true"}, None, "true"),
        ("Always", {}, {EVICT: "false", SPARE: "2h"}, None, "2h"),
        ("Always", {EVICT: "false"}, {}, "true", "true"),
        ("Always", {SPARE: "true"}, {EVICT: "true"}, "true", "true"),
        ("Always", {SPARE: "false"}, {EVICT: "false"}, "false", "true"),
        ("Never", {EVICT: "true"}, {EVICT: "false"}, None, "true"),
        ("Never", {SPARE: "false"}, {}, "false", "false"),
        ("Never", {}, {EVICT: "true"}, "true", None),
        ("Never", {}, {EVICT: "false"}, "true", "true"),
        ("Never", {}, {EVICT: "true", SPARE: "true"}, "true", "true"),
    ],
)
def test_karpenter_spares_what_the_cluster_autoscaler_does(safe, template, match, when_idle, in_match):
    idle = server("a", spec=merged(server_spec(eviction={"safe": safe}), {"template": annotated({}, template)}))
    busy = annotated(idle, {POD_METADATA_ANNOTATION: json.dumps({"annotations": match})})
    new = stored(build_pod(idle, Sidecar("sidecar:1")))
    assert pod_metadata_patch(idle, pod_essentials(new)) is None
    during = settled(merged(busy, {"status": {"state": "Allocated"}}), new)
    assert (spared(new), spared(during)) == (when_idle, in_match)
    assert settled(idle, during)["metadata"]["annotations"] == new["metadata"]["annotations"]


def test_an_older_pod_is_spared_for_as_long_as_the_autoscaler_spares_it():
    older = settled(server("a"), stored(annotated({"spec": {}}, {EVICT: "false"})))
    assert spared(older) == "true"
    assert spared(settled(server("a"), annotated(older, {EVICT: "true"}))) is None


def test_a_persons_own_mark_stays():
    assert spared(settled(server("a"), stored(annotated({"spec": {}}, {EVICT: "true", SPARE: "true"})))) == "true"
