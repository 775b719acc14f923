from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.claims import claim_in, claim_metadata
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import fingerprint
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.names import CLAIM_ANNOTATION
from tests.support.objects import server


def test_a_claim_is_open_only_on_the_version_that_it_names():
    request = parse_request({"requestId": "final"}, "games")
    ready = server("a") | {"apiVersion": "agones.dev/v1", "kind": "GameServer"}
    claim = claim_in({"metadata": claim_metadata(request, ready)})
    assert (claim.server_name, claim.fingerprint) == ("a", fingerprint(request))
    assert claim.is_open_on(ready)
    for change in ({"resourceVersion": "999999999"}, {"uid": "another"}):
        assert not claim.is_open_on(merged(ready, {"metadata": change}))


def test_a_damaged_or_newer_claim_is_not_read():
    for text in ("{", "[]", '{"version": 1}', '{"version": 2}'):
        assert claim_in({"metadata": {"annotations": {CLAIM_ANNOTATION: text}}}) is None
