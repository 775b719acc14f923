"""Webhooks and Wasm modules, against real loopback servers and the real Extism runtime."""

import asyncio
import hashlib
import json
from contextlib import asynccontextmanager

import pytest

from ansible_collections.muster.agones.plugins.module_utils._install.x509 import authority
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import PolicyError
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.webhook_format import (
    replicas_in,
)
from muster.controller.autoscaling.advisers import Adviser, PendingError
from muster.controller.autoscaling.endpoints import CallError, fetch
from muster.controller.autoscaling.wasm import Limits, Places, WasmModule
from muster.service.runtime import running
from muster.service.shares import Shares
from tests.support.autoscalers import FLEET, REQUEST, WASM, bundle_of, endpoint, policy, wants


async def test_tls_trusts_the_bundle_alone(tmp_path):
    with endpoint(b"fine", tls_folder=tmp_path) as served:
        assert await fetch(served.settings, 100, REQUEST) == b"fine"
        for bundle in (bundle_of(authority("other")), ""):
            with pytest.raises(CallError, match="is not trusted"):
                await fetch(served.settings | {"caBundle": bundle}, 100, REQUEST)
        with pytest.raises(CallError, match="caBundle holds no certificate"):
            await fetch(served.settings | {"caBundle": "eA=="}, 100, REQUEST)
        assert served.requests == [("POST", "application/json", json.loads(REQUEST))]
    with endpoint(b"", tls_folder=tmp_path, certified="example.com") as served, pytest.raises(CallError, match="trust"):
        await fetch(served.settings, 100, REQUEST)


async def test_failed_calls_say_why_and_keep_secrets():
    async def failure(**options):
        secret = served.settings["url"].replace("//", "//user:secret@") + "?key=secret"
        with pytest.raises(CallError) as raised:
            await fetch({"url": secret}, 100, REQUEST, **options)
        assert "secret" not in str(raised.value)
        return str(raised.value)

    with endpoint(b"secret" * 20) as served:
        assert "more than 100 bytes" in await failure()
        served.status, served.headers = 307, {"Location": served.settings["url"]}
        assert "status 307" in await failure()
        assert len(served.requests) == 2
        served.open.clear()
        assert "did not answer within 0.1 s" in await failure(seconds=0.1)
    assert "cannot connect" in await failure()


async def test_an_answer_stands_for_its_interval_and_a_failure_is_tried_again():
    answered = asyncio.Event()

    async def next_answer():
        await answered.wait()
        answered.clear()
        return adviser.advice(FLEET)

    with endpoint(wants(-4)) as served:
        adviser = Adviser(policy("Webhook", served.settings), 3600, answered.set, one_place())
        async with running(adviser.run()):
            with pytest.raises(PendingError):
                adviser.advice(FLEET)
            with pytest.raises(PolicyError, match="not -4"):
                await next_answer()
            served.body = wants(4)
            while adviser.due_at is not None:
                await asyncio.sleep(0.02)
                with pytest.raises(PolicyError, match="not -4"):
                    adviser.advice(FLEET)
            assert [await next_answer(), adviser.advice(FLEET), adviser.advice(FLEET)] == [4, 4, 4]
        assert len(served.requests) == 2


def one_place():
    return Places(Shares(1), "games")


@asynccontextmanager
async def module(code=WASM, places=None, **settings):
    with endpoint(code) as served:
        limits = Limits(call_seconds=0.5 if settings.get("function") == "spin" else 20)
        loaded = WasmModule({"from": {"url": served.settings}} | settings, places or one_place(), limits)
        try:
            yield loaded
        finally:
            await loaded.close()


async def test_a_module_reads_the_request_and_its_config():
    config = {"after": '"totalAllocations":', "plus": "100"}
    async with module(config=config, hash=hashlib.sha256(WASM).hexdigest().upper()) as loaded:
        assert replicas_in(await loaded.call(REQUEST)) == 141


async def test_a_module_keeps_its_state_and_its_place_until_it_is_closed():
    places = one_place()
    async with module(places=places, function="count") as first, module(places=places, function="variables") as second:
        assert [replicas_in(await first.call(REQUEST)) for _ in range(3)] == [1, 2, 3]
        with pytest.raises(CallError, match="its limit"):
            await second.call(REQUEST)
        await first.close()
        assert replicas_in(await second.call(REQUEST)) == 0


async def test_a_namespace_that_holds_every_place_leaves_another_its_share():
    shares = Shares(2)
    assert [shares.try_take("greedy") for _ in range(3)] == [True, True, False]
    async with module(places=Places(shares, "games"), function="count") as loaded:
        assert replicas_in(await loaded.call(REQUEST)) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"function": "spin"}, "ran for more than 0.5 s"),
        ({"function": "hog"}, "more than 128 MiB"),
        ({"function": "flood"}, "reply has more than"),
        ({"function": "trap"}, "the module failed"),
        ({"function": "absent"}, "no function named 'absent'"),
        ({"hash": "0" * 64}, "not wasm.hash"),
        ({"code": b"\0asm nonsense"}, "the module failed"),
        ({"code": b'(module (memory 30000) (func (export "scale") (result i32) (i32.const 0)))'}, "the module"),
    ],
)
async def test_a_module_that_misbehaves_is_stopped_and_gives_up_its_place(settings, words):
    places = one_place()
    async with module(places=places, **settings) as loaded:
        with pytest.raises(CallError, match=words):
            await loaded.call(REQUEST)
        assert places.shares.try_take(places.namespace)
