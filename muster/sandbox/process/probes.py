"""Kubernetes' probes. The API server has filled in their defaults."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Probe
from muster.sandbox.process.launch import Launch
from muster.sandbox.process.programs import started


async def verdicts(probe: Probe, launch: Launch) -> AsyncIterator[bool]:
    """Yields whenever successes or failures in a row have reached their threshold."""
    await asyncio.sleep(probe.get("initialDelaySeconds", 0))
    last, streak = None, 0
    while True:
        passed = await _passes(probe, launch)
        last, streak = passed, streak + 1 if passed == last else 1
        if streak >= probe["successThreshold" if passed else "failureThreshold"]:
            yield passed
        await asyncio.sleep(probe["periodSeconds"])


async def accepts(host: str, port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False
    writer.close()
    return True


async def _passes(probe: Probe, launch: Launch) -> bool:
    try:
        async with asyncio.timeout(probe["timeoutSeconds"]):
            if "httpGet" in probe:
                return await _answers(probe["httpGet"])
            if "tcpSocket" in probe:
                return await accepts(probe["tcpSocket"]["host"], probe["tcpSocket"]["port"])
            async with started(probe["exec"]["command"], launch, asyncio.subprocess.DEVNULL) as process:
                return await process.wait() == 0
    except (OSError, aiohttp.ClientError):
        return False


async def _answers(get: Json) -> bool:
    url = f"{get['scheme'].lower()}://{get['host']}:{get['port']}/{get['path'].removeprefix('/')}"
    headers = [(header["name"], header["value"]) for header in get.get("httpHeaders", ())]
    # A kubelet checks no certificate either.
    async with aiohttp.ClientSession() as http, http.get(url, headers=headers, ssl=False, allow_redirects=False) as got:
        return 200 <= got.status < 400
