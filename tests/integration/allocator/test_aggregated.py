import ssl

import pytest
import urllib3
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError, RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATIONS
from tests.support.allocators import Pki, allocator
from tests.support.clusters.api import Api
from tests.support.fleets import servers_of
from tests.support.servers import allocate
from tests.support.services import free_port

ARENA = {"selectors": [{"matchLabels": {"agones.dev/fleet": "arena"}}]}


def test_a_gameserverallocation_through_the_api_server(api, sandbox, namespace, make_fleet, allocator_url):
    (ready,) = make_fleet(replicas=1, counters={"rooms": {"capacity": 5}})
    body = {"spec": ARENA | {"requestId": "one"}}

    assert api.create(ALLOCATIONS, namespace, body, dry_run=True)["status"]["gameServerName"] == name_of(ready)
    with pytest.raises(RejectedError, match=r"spec\.metadata\.labels"):
        api.create(ALLOCATIONS, namespace, {"spec": {"metadata": {"labels": {"a$b": "c"}}}})
    with pytest.raises(RejectedError, match="under spec"):
        api.create(ALLOCATIONS, namespace, ARENA)
    with pytest.raises(ForbiddenError):
        Api(sandbox.kubeconfig_for("agones-sdk", "default")).create(ALLOCATIONS, namespace, body)
    assert servers_of(api, namespace, "arena") == [ready]

    reply = api.create(ALLOCATIONS, namespace, body)
    assert (name_of(reply), reply["status"]["state"]) == (name_of(ready), "Allocated")
    assert reply["status"]["counters"] == {"rooms": {"count": 0, "capacity": 5}}
    assert allocate(allocator_url, namespace, requestId="one") == name_of(ready)
    assert api.create(ALLOCATIONS, namespace, {"spec": ARENA})["status"] == {
        "state": "UnAllocated",
        "gameServerName": "",
        "source": "",
    }


def test_only_the_api_server_may_call_the_port(sandbox, namespace, tmp_path):
    pki, port = Pki(tmp_path / "pki"), free_port()
    flags = [f"--api-port={port}", f"--api-tls-cert={pki.folder}/server.crt", f"--api-tls-key={pki.folder}/server.key"]

    def create(context, body=yaml.safe_dump({"spec": ARENA})):  # noqa: B008
        headers = {"Content-Type": "application/yaml", "Accept": "application/yaml"}
        url = f"https://127.0.0.1:{port}{ALLOCATIONS.path(namespace)}"
        return urllib3.PoolManager(ssl_context=context, retries=False).request("POST", url, body=body, headers=headers)

    with allocator(sandbox, *flags):
        for stranger in (pki.context(), pki.context(pki)):
            with pytest.raises((urllib3.exceptions.HTTPError, ssl.SSLError)):
                create(stranger)
        api_server = pki.context()
        api_server.load_cert_chain(sandbox.credentials / "front-proxy.crt", sandbox.credentials / "front-proxy.key")
        reply = create(api_server)
        assert (reply.status, yaml.safe_load(reply.data)["status"]["state"]) == (201, "UnAllocated")
        assert create(api_server, "[" * 5000).status == 400
