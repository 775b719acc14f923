"""Which release `--kubernetes-version` stands for."""

import pytest

from muster.downloads import DownloadError, cached
from muster.sandbox import binaries
from muster.sandbox.errors import SandboxError


@pytest.fixture(autouse=True)
def offered(monkeypatch, tmp_path):
    """What conda-forge has. Empty it to be offline."""
    found = {"1.31.2", "1.32.3", "1.32.10", "1.33.4", "1.34.3", "1.35.0", "1.36.0rc1"}

    async def look_up(_name, _packages):
        if not found:
            raise DownloadError("no network")
        return found

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(binaries, "versions_on_conda", look_up)
    return found


@pytest.mark.parametrize(
    ("wanted", "exact"), [("1.32", "1.32.10"), ("1.32.3", "1.32.3"), ("v1.33.4", "1.33.4"), ("1.35.0", "1.35.0")]
)
def test_the_newest_release_that_fits_is_chosen(wanted, exact):
    assert binaries.exact_version(wanted) == exact


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ("1.32.1", "conda-forge has no Kubernetes 1.32.1"),
        ("1.35.1", "conda-forge has no Kubernetes 1.35.1"),
        ("1.36", "conda-forge has no Kubernetes 1.36"),
        ("1.31.2", "Muster needs Kubernetes 1.32 or later"),
        ("1.4", "Muster needs Kubernetes 1.32 or later"),
        *((text, "is not a version") for text in ("", "1", "latest", "1.32.*", "1.32.3.1", "../1.32", "1.32\n")),
    ],
)
def test_a_refusal_names_its_cause_and_what_there_is(wanted, cause):
    with pytest.raises(SandboxError, match=cause) as refusal:
        binaries.exact_version(wanted)
    assert str(refusal.value).endswith("Available: 1.32.3, 1.32.10, 1.33.4, 1.34.3, 1.35.0.")


def test_only_a_whole_download_serves_without_a_network(offered, tmp_path):
    offered.clear()
    cached(f"kubernetes-1.32.3-etcd-{binaries.ETCD_VERSION}", lambda folder: folder.mkdir())
    (tmp_path / f"muster/kubernetes-1.33.4-etcd-{binaries.ETCD_VERSION}").mkdir()
    assert binaries.exact_version("1.32") == "1.32.3"
    with pytest.raises(SandboxError, match=r"1.33 is not in the cache. The cache has: 1.32.3.\nno network"):
        binaries.exact_version("1.33")
