"""Private. The settings that a takeover carried over, kept in a ConfigMap so that every later run starts from them."""

from __future__ import annotations

from typing import TypedDict

from .._kube.client import Client
from .._rules.errors import MusterError
from .._rules.install.objects import CONFIG_MAPS
from .._rules.install.takeover.carrying import Carried
from .._rules.kube.objects import Json

RECORD = "muster-carried-settings"
_PREFIX = "control_plane_"
_UNSAFE = "!unsafe"


class CarriedReport(TypedDict):
    variables: Json
    yaml: str
    left_out: list[str]
    manifest: str


def read_record(client: Client, namespace: str) -> Carried | None:
    import yaml

    if not (stored := client.get(CONFIG_MAPS, namespace, RECORD)):
        return None

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor(_UNSAFE, lambda _loader, node: str(node.value))
    data = stored.get("data") or {}
    try:
        variables = yaml.load(data.get("variables.yml", ""), Loader) or {}
    except yaml.YAMLError:
        variables = None
    if not isinstance(variables, dict):
        raise MusterError(
            f"variables.yml in ConfigMap {namespace}/{RECORD} is not a YAML mapping. Repair or delete it."
        )
    return Carried(
        {str(name).removeprefix(_PREFIX): value for name, value in variables.items()},
        data.get("left-out.txt", "").splitlines(),
        data.get("running.txt", "").splitlines(),
    )


def report(carried: Carried, used: Carried, namespace: str) -> CarriedReport:
    """This run takes up `used`. The record holds everything, so that it still serves after a change of runtime."""
    data = {
        "variables.yml": _as_yaml(carried.variables),
        "left-out.txt": "\n".join(carried.left_out),
        "running.txt": "\n".join(carried.running),
    }
    metadata = {"name": RECORD, "namespace": namespace, "labels": {"app.kubernetes.io/part-of": "muster"}}
    manifest = {"apiVersion": "v1", "kind": CONFIG_MAPS.kind, "metadata": metadata, "data": data}
    return {
        "variables": used.variables,
        "yaml": _as_yaml(used.variables),
        "left_out": used.left_out,
        "manifest": _dump(manifest),
    }


def _dump(manifest: Json) -> str:
    import yaml

    return yaml.safe_dump(manifest)


def _as_yaml(variables: Json) -> str:
    """A file of variables in which Ansible takes no text for a template."""
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

        def represent_text(self, text: str) -> yaml.ScalarNode:
            is_template = any(mark in text for mark in ("{{", "{%", "{#", "#jinja2:"))
            return self.represent_scalar(_UNSAFE, text) if is_template else self.represent_str(text)

    Dumper.add_representer(str, Dumper.represent_text)
    named = {_PREFIX + name: value for name, value in variables.items()}
    return yaml.dump(named, Dumper=Dumper, width=1000) if named else ""
