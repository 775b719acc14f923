"""How the new repository's CI installs Muster, which is on no package index: from where this copy came."""

import json
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION

_NAME = "muster-agones"
_WHEEL = f"vendor/muster_agones-{VERSION}-py3-none-any.whl"


def requirement_files(note: Callable[[str], None]) -> dict[str, bytes]:
    """A bare name is never written, because pip would take whatever a stranger has published under it."""
    origin = json.loads(distribution(_NAME).read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if url.scheme not in ("", "file"):
        address = url.geturl()
        if source := origin.get("vcs_info"):
            address = f"{source['vcs']}+{address}@{source['commit_id']}"
        return {"requirements.txt": f"{_NAME}[testing] @ {address}\n".encode()}
    files = {"requirements.txt": f"./{_WHEEL}[testing]\n".encode()}
    if (wheel := Path(url2pathname(url.path))).suffix == ".whl" and wheel.is_file():
        return files | {_WHEEL: wheel.read_bytes()}
    note(f"CI installs Muster from {_WHEEL}. Build that with `make dist` in Muster's repository, and copy it there.")
    return files
