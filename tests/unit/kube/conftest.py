import pytest


@pytest.fixture(autouse=True)
def _longest_pauses(request, monkeypatch):
    """Without jitter a test can name exact times. The module that tests the jitter keeps it."""
    if not request.module.__name__.endswith("test_backoff"):
        monkeypatch.setattr("muster.kube.backoff._jitter", lambda: 1)
