import json
import tarfile

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from tests.support.fleets import fleet, servers_of
from tests.support.manual import ROOT


@pytest.fixture
def tarball(dist):
    return dist / f"muster-agones-{VERSION}.tar.gz"


def test_it_holds_the_collection_and_nothing_else(tarball):
    with tarfile.open(tarball) as archive:
        top = {name.partition("/")[0] for name in archive.getnames()}
        needs = yaml.safe_load(archive.extractfile("meta/execution-environment.yml"))["dependencies"]["python"]
        requirements = archive.extractfile(needs).read().decode().split()
    assert top == {
        *("MANIFEST.json", "FILES.json", "LICENSE", "README.md", "CHANGELOG.md", "CHANGELOG.rst", "CODE_OF_CONDUCT.md"),
        *("changelogs", "docs", "examples", "meta", "playbooks", "plugins", "roles"),
    }
    # The role makes its certificates with `cryptography`, and `pysocks` is for a kubeconfig with a SOCKS proxy.
    assert [line.partition(">")[0] for line in requirements] == ["cryptography", "jmespath", "kubernetes", "pysocks"]


def test_its_modules_need_only_kubernetes_and_jmespath(install, tarball, sandbox, api, namespace):
    user = install("ansible-core", "kubernetes", "jmespath")
    user.run("ansible-galaxy", "collection", "install", "--offline", tarball)

    # A credential plugin, since only that makes a module import `kubernetes`.
    config, version = json.loads(sandbox.kubeconfig.read_text()), "client.authentication.k8s.io/v1"
    status = {"token": config["users"][0]["user"]["token"]}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    config["users"][0]["user"] = {"exec": {"apiVersion": version, "command": "echo", "args": [credential]}}

    modules = sorted(path.stem for path in ROOT.glob("plugins/modules/[a-z]*.py"))
    tasks = [
        {"muster.agones.fleet": {"definition": yaml.safe_dump(fleet()), "namespace": namespace, "wait": True}},
        {"muster.agones.allocation": {"fleet": "arena", "namespace": namespace, "kubeconfig": config}},
        {
            "muster.agones.gameserver_info": {"namespace": namespace, "query": "sort([].status.state)"},
            "register": "found",
            "failed_when": "found.result != ['Allocated', 'Ready']",
        },
        # A module that gets as far as judging its options has found all that it imports.
        *(
            {
                f"muster.agones.{module}": {"request_timeout": "soon"},
                "register": "refused",
                "failed_when": "refused.msg is not search('request_timeout|required')",
            }
            for module in modules
            if not module.startswith("internal_")
        ),
    ]
    (user.folder / "play.json").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    user.run("ansible-playbook", "play.json", KUBECONFIG=str(sandbox.kubeconfig))
    assert len(servers_of(api, namespace, "arena", "Allocated")) == 1
