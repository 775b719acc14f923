import base64
import json

import pytest

from chaos.audit.evidence import GONE, Evidence, PodRemoval, ServerWrite, TotalWrite
from chaos.audit.history import History
from chaos.errors import RunError
from tests.support.objects import server

SERVER = "/registry/agones.dev/gameservers/default/a"


def put(revision, key, value=b"not JSON"):
    encoded = {name: base64.b64encode(data).decode() for name, data in (("key", key.encode()), ("value", value))}
    return {"kv": encoded | {"mod_revision": revision}}


def delete(revision, key):
    return put(revision, key) | {"type": 1}


def test_writes_become_evidence():
    evidence = Evidence()
    history = History(evidence, 10)
    annotations = {"chaos/match": "m2", "chaos/ended": "m1"}
    stored = server("a", "Allocated", metadata={"annotations": annotations}, ports=[{"port": 7003}])
    history.take({"Events": [put(11, SERVER, json.dumps(stored).encode()), put(12, "/registry/pods/default/a")]})
    assert history.servers["a"]["metadata"]["resourceVersion"] == "11"
    fleet = put(13, "/registry/agones.dev/fleets/default/chaos", b'{"status": {"totalAllocations": 7}}')
    history.take({"Events": [fleet, delete(14, "/registry/pods/default/a"), delete(14, SERVER)]})
    assert evidence.changes == [
        ServerWrite(11, "a", "Allocated", match="m2", ended="m1", node="node-a", ports=(7003,)),
        TotalWrite(13, 7),
        PodRemoval(14, "a"),
        ServerWrite(14, "a", GONE, deleting=True),
    ]
    assert (history.revision, history.servers) == (14, {})


@pytest.mark.parametrize(
    "response",
    [
        {"Events": [put(12, "skipped one")]},
        {"Events": [put(10, "seen before")]},
        {"Events": [put(11, "a"), put(13, "b")]},
        {"Events": [], "CompactRevision": 15, "Canceled": True},
    ],
)
def test_a_break_in_the_revisions_ends_the_run(response):
    with pytest.raises(RunError, match=r"revision 1[01]"):
        History(Evidence(), 10).take(response)
