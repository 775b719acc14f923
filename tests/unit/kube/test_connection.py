"""The modules and the services must come to the same connection from the same settings."""

import os

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._connection import service_account
from ansible_collections.muster.agones.plugins.module_utils._kube.connect import resolve
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.kube import ConfigError, load_config

READERS = [lambda path: resolve({"kubeconfig": path}), lambda path: load_config(path).connection]


def kubeconfig(cluster=None, user=None):
    return {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1/"} | (cluster or {})}],
        "users": [{"name": "u", "user": user or {"token": "secret"}}],
    }


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", ""), ("utf-8-sig", "---\n"), ("utf-16", "")])
def test_a_list_of_kubeconfigs_is_merged_however_they_were_saved(tmp_path, read, encoding, ending):
    cluster = {"tls-server-name": "kubernetes", "proxy-url": "http://127.0.0.1:2"}
    whole = kubeconfig(cluster, {"tokenFile": "token", "as": "operator", "as-groups": ["a", "b"]})
    (tmp_path / "token").write_text("secret\n")
    (tmp_path / "empty").touch()
    (tmp_path / "users").write_text(yaml.safe_dump({"users": whole.pop("users")}) + ending, encoding)
    (tmp_path / "rest").write_text(yaml.safe_dump(whole) + ending, encoding)
    found = read(os.pathsep.join(str(tmp_path / name) for name in ("empty", "missing", "users", "rest")))
    assert (found.url, found.server_name, found.proxy) == ("https://127.0.0.1:1", "kubernetes", "http://127.0.0.1:2")
    assert found.identity_headers() == [
        ("Authorization", "Bearer secret"),
        ("Impersonate-User", "operator"),
        ("Impersonate-Group", "a"),
        ("Impersonate-Group", "b"),
    ]


@pytest.mark.parametrize("read", READERS)
def test_values_mean_what_they_mean_to_kubectl(tmp_path, read):
    (tmp_path / "config").write_text("""
        current-context: here
        contexts: [{name: here, context: {cluster: &name c, user: &name u, namespace: 2030-01-31}}]
        clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", insecure-skip-tls-verify: y}}]
        users: [{name: *name, user: {token: 12:30, as: a, as-uid: b, as-user-extra: {example.com/team: [c]}}}]
    """)
    found = read(str(tmp_path / "config"))
    assert (found.namespace, found.verify) == ("2030-01-31", False)
    assert found.identity_headers() == [
        ("Authorization", "Bearer 12:30"),
        ("Impersonate-User", "a"),
        ("Impersonate-Uid", "b"),
        ("Impersonate-Extra-example.com%2Fteam", "c"),
    ]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({}, "needs a current-context"),
        (kubeconfig(user={"exec": {"command": "login"}}), "do not run credential plugins"),
        (kubeconfig(user={"tokenFile": "missing"}), "cannot read .*missing"),
        (kubeconfig({"proxy-url": "socks4://127.0.0.1:2"}), "proxy-url: must be a URL .* socks5"),
        (kubeconfig({"proxy-url": "http://127.0.0.1:port"}), "proxy-url: must be a URL"),
        (kubeconfig({"certificate-authority-data": "bm8="}), "not a PEM certificate"),
        (kubeconfig({"server": ""}), "has no server"),
        (kubeconfig() | {"users": []}, "no user named 'u'"),
    ],
)
def test_a_service_says_why_it_cannot_use_a_kubeconfig(tmp_path, document, cause):
    (tmp_path / "config").write_text(yaml.safe_dump(document))
    with pytest.raises(ConfigError, match=cause):
        load_config(tmp_path / "config")


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            yaml.safe_dump(kubeconfig({"insecure-skip-tls-verify": "false"})),
            "insecure-skip-tls-verify: must be true or",
        ),
        (yaml.safe_dump(kubeconfig(user={"token": "secret", "as-groups": "admins"})), "as-groups must hold a list"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162\n", "is vaulted"),
        ("users:\n\t- token: secret\n", "not valid YAML at line 2, column 1; look for a tab"),
    ],
)
def test_a_mistyped_kubeconfig_is_refused_with_its_cause_and_without_its_token(tmp_path, read, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises((InvalidError, ConfigError), match=cause) as refusal:
        read(str(tmp_path / "config"))
    assert "secret" not in str(refusal.value)


def test_an_auth_provider_s_files_are_refused_only_if_they_could_not_be_saved_again(tmp_path):
    provider = {"name": "oidc", "config": {"id-token": "a.e30.b"}}  # It never expires.
    text = yaml.safe_dump(kubeconfig(user={"auth-provider": provider}))
    (tmp_path / "empty").touch()
    options = {"kubeconfig": [str(tmp_path / "empty"), str(tmp_path / "config")]}
    (tmp_path / "config").write_text(text)
    assert resolve(options | {"persist_config": True}).authorization() == "Bearer a.e30.b"
    for content in (text.encode("utf-16"), f"{text}---\n".encode()):
        (tmp_path / "config").write_bytes(content)
        assert resolve(options).authorization() == "Bearer a.e30.b"
        with pytest.raises(InvalidError, match="persist_config: needs each kubeconfig"):
            resolve(options | {"persist_config": True})


def test_in_a_pod_pod_namespace_comes_before_the_account_s(tmp_path, monkeypatch):
    for name, text in {"token": "secret", "namespace": "tools", "ca.crt": "pem"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(service_account, "_FOLDER", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "missing"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    monkeypatch.setenv("POD_NAMESPACE", "games")
    assert resolve({}).namespace == "games"
