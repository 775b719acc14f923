import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS


def test_a_name_stays_one_segment_of_a_url():
    path = FLEETS.path("a/b", "../pods?watch=1#%2F")
    assert path == "/apis/agones.dev/v1/namespaces/a%2Fb/fleets/..%2Fpods%3Fwatch%3D1%23%252F"
    for name in ("", ".", ".."):
        with pytest.raises(InvalidError, match="is not a name"):
            FLEETS.path("default", name)
