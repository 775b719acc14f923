"""A kubeconfig's way to the API server, and credentials that change under a running client."""

import asyncio
import json
import subprocess
import sys
from contextlib import aclosing
from urllib.parse import urlsplit

import pytest
import uvloop

from ansible_collections.muster.agones.plugins.module_utils._connection import service_account
from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NAMESPACES
from muster.kube import ApiError, Client, UnavailableError, load_config
from muster.loadtest.recording.cluster import FleetReader
from tests.support.clusters.proxies import SCHEMES, authority_field, proxy, with_cluster
from tests.support.fleets import gameserver
from tests.support.games.sidecar import running_sidecar
from tests.support.waiting import eventually

OTHER_AUTHORITY = x509.authority("another").pem


async def read(client):
    return name_of(await client.get(NAMESPACES, None, "default"))


@pytest.fixture(params=SCHEMES)
def proxied(request, sandbox, tmp_path):
    with proxy(sandbox, request.param, tmp_path) as cluster:
        yield cluster


@pytest.fixture
def authority(sandbox):
    return (sandbox.credentials / "ca.crt").read_bytes()


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["sidecar", "other services"])
def test_a_service_reads_and_watches_through_a_proxy(sandbox, proxied, tmp_path, run):
    async def first_event():
        config = load_config(with_cluster(sandbox.kubeconfig, tmp_path / "config", proxied))
        async with Client(config) as client, aclosing(client.watch(NAMESPACES, 0)) as events:
            assert await read(client) == "default"
            return (await anext(events))[0]

    assert run(first_event()) == "ADDED"


async def test_a_refusal_names_its_cause_and_not_the_proxy_s_password(sandbox, proxied, tmp_path):
    for mistake, cause in [
        ({"proxy-url": proxied["proxy-url"].replace("operator", "guest")}, "the proxy refused"),
        # The second wording is aiohttp's, behind an https proxy on a Python whose asyncio loses the cause.
        ({"tls-server-name": "another.invalid"}, "not valid for 'another.invalid'|Cannot initialize a TLS-in-TLS"),
    ]:
        async with Client(
            load_config(with_cluster(sandbox.kubeconfig, tmp_path / "config", proxied | mistake))
        ) as client:
            with pytest.raises(UnavailableError, match=cause) as refusal:
                await read(client)
        assert "sesame" not in str(refusal.value)


def test_status_and_the_load_test_go_through_a_proxy(sandbox, namespace, proxied, tmp_path):
    kubeconfig = with_cluster(sandbox.kubeconfig, tmp_path / "config", proxied)
    argv = [sys.executable, "-m", "muster", "status", f"--kubeconfig={kubeconfig}", f"-n{namespace}", "--interval=0.1"]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert next(FleetReader("arena", namespace, kubeconfig=str(kubeconfig)).node_changes())[0] == "ADDED"


@pytest.fixture(params=["inline", "file", "pod"])
def trusting(request, sandbox, tmp_path, monkeypatch):
    """A function that stores the cluster's authority where $KUBECONFIG or a Pod's service account has it."""
    kubeconfig, file = tmp_path / "config", tmp_path / "ca.crt"
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    if request.param == "inline":
        return lambda pem: with_cluster(sandbox.kubeconfig, kubeconfig, authority_field(pem) if pem else {"server": ""})
    if request.param == "file":
        with_cluster(sandbox.kubeconfig, kubeconfig, authority_field() | {"certificate-authority": file.name})
    else:
        (tmp_path / "token").write_text(json.loads(sandbox.kubeconfig.read_text())["users"][0]["user"]["token"])
        monkeypatch.setattr(service_account, "_FOLDER", tmp_path)
        monkeypatch.delenv("KUBECONFIG")
        monkeypatch.setenv("POD_NAMESPACE", "default")
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", urlsplit(sandbox.server).hostname)
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(sandbox.server).port))
    return file.write_bytes


async def test_a_client_follows_the_cluster_s_authority(trusting, authority, monkeypatch, caplog):
    trusting(OTHER_AUTHORITY)
    async with Client(load_config()) as client:
        with pytest.raises(UnavailableError, match="certificate verify failed"):
            await read(client)
        trusting(OTHER_AUTHORITY + authority)
        assert await asyncio.gather(*(read(client) for _ in range(5))) == ["default"] * 5

        monkeypatch.setattr("muster.kube.config.REREAD_SECONDS", 0)
        for half_written in (b"", authority[:100]):
            trusting(half_written)
            assert await read(client) == "default"
        assert "keeping the earlier credentials" in caplog.text

        trusting(OTHER_AUTHORITY)
        with pytest.raises(UnavailableError, match="certificate verify failed"):
            await read(client)


async def test_a_new_token_is_used_at_once_unless_it_is_for_another_server(sandbox, tmp_path):
    kubeconfig, document = tmp_path / "config", json.loads(sandbox.kubeconfig.read_text())
    document["users"][0]["user"]["token"] = "expired"
    kubeconfig.write_text(json.dumps(document))
    async with Client(load_config(kubeconfig)) as client:
        with_cluster(sandbox.kubeconfig, kubeconfig, {"server": "https://api.cluster.invalid"})
        with pytest.raises(ApiError) as refusal:
            await read(client)
        assert refusal.value.status == 401
        with_cluster(sandbox.kubeconfig, kubeconfig, {})
        assert await read(client) == "default"


def test_a_sidecar_behind_a_proxy_takes_up_a_new_authority(api, sandbox, namespace, tmp_path):
    api.create(GAMESERVERS, namespace, gameserver(simulate="never"))
    with proxy(sandbox, "socks5", tmp_path) as cluster:
        kubeconfig = with_cluster(sandbox.kubeconfig, tmp_path / "config", cluster | authority_field(OTHER_AUTHORITY))
        flags = [f"--kubeconfig={kubeconfig}", "--gameserver-name=solo", f"--pod-namespace={namespace}"]
        with running_sidecar(tmp_path, *flags, wait=False) as sidecar:
            eventually(lambda: "certificate verify failed" in sidecar.log.read_text())
            with_cluster(sandbox.kubeconfig, kubeconfig, cluster)
            sidecar.wait_until_serving()
            sidecar.label("map", "dunes")
            eventually(
                lambda: "dunes" in api.get(GAMESERVERS, namespace, "solo")["metadata"].get("labels", {}).values()
            )
