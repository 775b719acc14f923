"""How long the modules wait before they repeat a request."""

import random
from types import SimpleNamespace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube import client
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ThrottledError,
    error_for_reply,
)


@pytest.mark.parametrize(("retry_after", "least"), [("", 10), ("3", 10), ("30", 30), ("999999", 60)])
def test_the_longest_pauses_honour_retry_after_and_have_jitter(monkeypatch, retry_after, least):
    def refuse(*_):
        raise error_for_reply(429, b"", retry_after)

    pauses = []
    random.seed(1)
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=pauses.append))
    monkeypatch.setattr(client.Client, "_send", refuse)
    with pytest.raises(ThrottledError):
        client.Client({"host": "http://127.0.0.1:1", "api_key": "x", "request_retries": 100}).request("GET", "/version")
    assert least <= min(pauses[10:]) < 1.05 * least
    assert 1.2 * least < max(pauses) <= 1.25 * least
