import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube import kubeconfig
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS


def test_a_name_stays_one_segment_of_a_url():
    path = FLEETS.path("a/b", "../pods?watch=1#%2F")
    assert path == "/apis/agones.dev/v1/namespaces/a%2Fb/fleets/..%2Fpods%3Fwatch%3D1%23%252F"
    for name in ("", ".", ".."):
        with pytest.raises(InvalidError, match="is not a name"):
            FLEETS.path("default", name)


def test_in_a_pod_pod_namespace_comes_before_the_account_s(tmp_path, monkeypatch):
    for name, text in {"token": "secret", "namespace": "tools", "ca.crt": "pem"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(kubeconfig, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "missing"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    monkeypatch.setenv("POD_NAMESPACE", "games")
    assert kubeconfig.resolve({}).namespace == "games"
