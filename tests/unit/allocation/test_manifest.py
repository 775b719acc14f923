import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import request_as_json
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._tasks.allocation.manifest import request_from_manifest

MANIFEST = """\
apiVersion: allocation.agones.dev/v1
kind: GameServerAllocation
metadata: {namespace: games}
spec:
  requestId: final
  selectors:
    - matchLabels: {version: 1.10}
  counters:
    rooms: {action: Increment, amount: "2"}
  lists:
    players: {addValues: [007]}
"""


def read(definition, warn=pytest.fail, **options):
    params = dict.fromkeys(("src", "namespace", "request_id", "wait_seconds"))
    params |= {"via": "direct", "strict": True, "newest_build": "Ignore"}
    return request_from_manifest(params | {"definition": definition} | options, "default", warn)


def test_types_are_mended_and_options_override():
    request = read(MANIFEST)
    assert (request.namespace, request.request_id, request.strict) == ("games", "final", True)
    spec = request_as_json(request)
    assert spec["selectors"][0]["matchLabels"] == {"version": "1.10"}
    assert (spec["counters"]["rooms"]["amount"], spec["lists"]["players"]["addValues"]) == (2, ["007"])
    request = read(MANIFEST + "  strict: false\n", namespace="other", request_id="replay")
    assert (request.namespace, request.request_id, request.strict) == ("other", "replay", False)


def test_the_deprecated_selectors_keep_their_order():
    spec = {"required": {"matchLabels": {"a": "2"}, "players": {"maxAvailable": 9}}}
    warnings = []
    request = read({"spec": spec | {"preferred": [{"matchLabels": {"a": "1"}}]}}, warnings.append)
    assert [str(selector.labels) for selector in request.selectors] == ["a=1", "a=2"]
    assert "`players` is ignored" in warnings[0]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (MANIFEST.replace("matchLabels", "matchLables"), r"spec.selectors\[0\].matchLables: .* 'matchLabels'"),
        (MANIFEST.replace("Increment", "Add"), r"spec.counters\[rooms\].action"),
        (MANIFEST + "  multiClusterSetting: {enabled: true}", "needs via=api"),
        (f"{MANIFEST}---\n{MANIFEST}", "holds 2 objects"),
        ("spec: {scheduling: Packed}", "spec.selectors: is required"),
    ],
)
def test_mistakes_are_named(text, problem):
    with pytest.raises(InvalidError, match=problem):
        read(text)
