"""A message about a vaulted file names the mistake, and quotes no part of a value."""

import base64

import pytest

from ansible_collections.muster.agones.plugins.module_utils._documents import parse
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import conform
from ansible_collections.muster.agones.plugins.module_utils._tasks.secrecy import VaultedManifest

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("count: hunter2", "count: must be a whole number"),
        (f"count: hunter2-{'0123456789' * 20}", "count: must be a whole number"),
        ('count: "hunter2-is-long\\tand-has-hunter2"', "count: must be a whole number"),
        ("{count:hunter2}", "unknown field"),
        ("count: !hunter2", "line 1: the tag"),
        ("count: *hunter2", "undefined alias"),
        ("count: 1\ncount: hunter2", "count: must be a whole number"),
    ],
)
def test_a_value_is_masked_however_it_is_quoted(text, cause):
    with pytest.raises(InvalidError, match="hunter2") as refusal:
        conform(parse(text, "src", lambda _warning: None)[0], SCHEMA, {})
    sent = {"content": base64.b64encode(text.encode()), "is_vaulted": True}
    message = VaultedManifest({"controller_files": {"src": [sent]}}).masked(str(refusal.value))
    assert cause in message
    assert "hunter" not in message
    assert "0123" not in message
