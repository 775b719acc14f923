import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from muster.sandbox import binaries
from muster.sandbox.errors import SandboxError


def test_first_users_share_one_download_and_a_broken_one_is_not_used(monkeypatch, tmp_path):
    attempts = []

    async def install(_version, prefix, _cache):
        attempts.append(prefix)
        (prefix / "bin").mkdir(parents=True)
        if len(attempts) == 1:
            raise SandboxError("cut off")
        await asyncio.sleep(0.1)
        (prefix / "bin/etcd").touch()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(binaries, "_install", install)
    with pytest.raises(SandboxError):
        binaries.downloaded()
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: (binaries.downloaded() / "etcd").exists(), range(4)))
    assert len(attempts) == 2
