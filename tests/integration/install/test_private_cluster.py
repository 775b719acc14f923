"""The host runtime, for a cluster that only a proxy reaches and whose authority is replaced."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from muster.sandbox.faults.processes import ProcessFaults
from tests.support.clusters.api import Api
from tests.support.clusters.proxies import authority_field, proxy, with_cluster
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import fleet, servers_of, wait_ready
from tests.support.install.playbooks import Operator
from tests.support.servers import allocate, from_fleet, post
from tests.support.waiting import eventually


@pytest.mark.timeout(400)
@pytest.mark.second_sandbox
def test_the_services_use_the_proxy_and_outlast_the_cluster_s_authority(tmp_path):
    with own_sandbox("--no-install", "--node-count=1") as sandbox, proxy(sandbox, "socks5", tmp_path) as cluster:
        kubeconfig = with_cluster(sandbox.kubeconfig, tmp_path / "config", cluster)
        operator = Operator(sandbox, kubeconfig=str(kubeconfig))
        operator.succeeds("install")
        assert "sesame" not in operator.output
        [listener] = json.loads(sandbox.role_variables.read_text())["control_plane_host_allocators"]
        url, api = f"http://127.0.0.1:{listener['http_port']}", Api(kubeconfig)
        api.create(FLEETS, "default", fleet("arena", 2))
        wait_ready(api, "default", "arena", 2, timeout=90)
        allocate(url, "default")
        faults = ProcessFaults(sandbox)
        before = faults.running("allocator") | faults.running("controller")
        assert len(before) == 2

        # Clients are given both authorities, and then the API server changes to the new one.
        new = x509.authority("renewed")
        both = authority_field((sandbox.credentials / "ca.crt").read_bytes(), new.pem)
        for each in (kubeconfig, sandbox.kubeconfig):
            with_cluster(each, each, both)
        operator.succeeds("install")
        faults.kill("kube-apiserver")
        x509.issue(new, "kube-apiserver", ("localhost", "127.0.0.1")).save(sandbox.credentials / "apiserver")
        faults.start("kube-apiserver")

        eventually(lambda: post(url, from_fleet("default", requestId="after"))[0] == 200, timeout=90)
        api = Api(kubeconfig)
        api.patch(FLEETS, "default", "arena", {"spec": {"replicas": 3}})
        eventually(lambda: len(servers_of(api, "default", "arena")) == 3, timeout=90)
        assert faults.running("allocator") | faults.running("controller") == before
