"""The files of a new repository."""

import json
import string
import textwrap
from collections.abc import Callable
from importlib.resources import files

import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of
from muster.init import needs
from muster.init.manifest import Manifest
from muster.init.requirement import requirement_files

_SCENARIO = "molecule/default"
_TEMPLATES = {
    "README.md": "README.md",
    ".gitignore": "gitignore",
    ".github/workflows/test.yml": "workflow.yml",
    "deploy.yml": "deploy.yml",
    "loadtest.conf": "loadtest.conf",
    f"{_SCENARIO}/molecule.yml": "molecule.yml",
    f"{_SCENARIO}/create.yml": "create.yml",
    f"{_SCENARIO}/destroy.yml": "destroy.yml",
    f"{_SCENARIO}/tests/test_deployment.py": "test_deployment.py",
    f"{_SCENARIO}/tests/test_matches.py": "test_matches.py",
}
_SMALLEST_BUFFER = 2


class _Template(string.Template):
    # Molecule, Ansible and GitHub already give $ and braces a meaning.
    delimiter = "%%"


def repository(manifest: Manifest, note: Callable[[str], None]) -> dict[str, bytes]:
    """The content of each file, by its path. The tests are about the manifest's first Fleet."""
    fleet = manifest.fleets[0]
    namespace, name = key_of(fleet)
    buffer = max(needs.size_of(fleet), _SMALLEST_BUFFER)
    options = yaml.safe_dump(needs.sandbox_options(manifest) | {"logs": "reports/sandbox"}, sort_keys=False)
    values = {
        "fleet": name,
        "namespace": namespace,
        "quoted_fleet": json.dumps(name),
        "namespace_line": "" if namespace == "default" else f"\n  namespace: {json.dumps(namespace)}",
        "buffer": buffer,
        "max_replicas": 10 * buffer,
        "sandbox_options": textwrap.indent(options, " " * 6).rstrip(),
    }
    templates = dict(_TEMPLATES)
    if (namespace, name) not in [
        (key_of(each)[0], str(dig(each, "spec", "fleetName"))) for each in manifest.autoscalers
    ]:
        templates["manifests/autoscaler.yml"] = "autoscaler.yml"
    for obstacle in needs.obstacles(manifest):
        note(obstacle)
    written = {f"manifests/fleet.{'json' if manifest.is_json else 'yml'}": manifest.content}
    for path, template in templates.items():
        text = (files(__package__) / f"templates/{template}.in").read_text()
        written[path] = _Template(text).substitute(values).encode()
    return dict(sorted((written | requirement_files(note)).items()))
