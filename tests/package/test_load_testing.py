"""Load tests from the installed wheel: the guide as it is written, faults, and Locust's page in a real browser."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from threading import Event
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from muster.sandbox.ports import LOOPBACK, claim_port
from muster.sandbox.state import Folder
from tests.integration.loadtest.faulty_allocator import REFUSAL, serving
from tests.support.fleets import fleet
from tests.support.guides import follow
from tests.support.servers import post
from tests.support.waiting import eventually

MARKUP = '<img src=x onerror="document.title = 1"><b>bold</b>'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.mark.timeout(900)
def test_the_load_tester_s_guide(install, wheel):
    user = install(f"muster-agones[testing] @ {wheel}")
    follow("docs/guides/load-testing.md", user.folder, user.environment())


@pytest.fixture
def tester(install, wheel):
    """Has only the extra `loadtest`, and a sandbox with the fleet arena that another environment runs."""
    operator = install(f"muster-agones[sandbox] @ {wheel}", name="operator")
    user = install(f"muster-agones[loadtest] @ {wheel}")
    operator.run("muster", "sandbox", "up")
    try:
        sandbox = Folder(user.folder / "sandbox")
        variables = sandbox.environment(sandbox.load(), user.environment())
        (user.folder / "arena.json").write_text(json.dumps(fleet(replicas=12)))
        user.run("ansible-playbook", "muster.agones.deploy_fleet", "-e", "fleet_src=arena.json", **variables)
        yield SimpleNamespace(folder=user.folder, variables=variables, allocator=variables["MUSTER_ALLOCATOR_URL"])
    finally:
        operator.run("muster", "sandbox", "down")


@contextmanager
def locust_s_page(tester, *arguments):
    """Gives the page, and a function that ends Locust and returns its exit code."""
    port = claim_port()
    url, web = f"http://{LOOPBACK}:{port}/load/", requests.Session()
    web.trust_env = False
    argv = ["muster", "loadtest", *arguments, f"--web-host={LOOPBACK}", f"--web-port={port}", "--web-base-path=/load"]

    def is_serving():
        with suppress(requests.ConnectionError):
            return web.get(url).ok

    def end():
        process.send_signal(signal.SIGINT)
        return process.wait(90)

    chromium = shutil.which("chromium")
    assert chromium, "this test needs Chromium on PATH"
    process = subprocess.Popen(argv, cwd=tester.folder, env=tester.variables, stdin=subprocess.DEVNULL)
    try:
        eventually(is_serving, 90)
        with (
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser,
        ):
            expect.set_options(timeout=90_000)
            page = browser.new_context().new_page()
            page.goto(url)
            yield page, end
    finally:
        process.kill()
        process.wait()


def test_locust_s_page_shows_the_live_audit_and_then_the_verdict(tester):
    script = []

    def answer(request):
        """The script says what to do with each call. After it, every call is refused."""
        return script.pop(0)(request) if script else REFUSAL

    def allocate(request):
        replies.append(post(tester.allocator, request))
        return replies[-1]

    replies = []
    with (
        serving(SimpleNamespace(answer=answer, release=Event())) as host,
        locust_s_page(tester, "allocate", "--fleet=arena", f"--host={host}", "--ready-grace=600") as (page, end),
    ):
        panel = page.get_by_role("complementary", name="Audit")
        status, link = panel.get_by_role("status"), panel.get_by_role("link", name="Full report")
        expect(status).to_have_text("No run has been audited yet.")

        script += [allocate]
        page.get_by_role("button", name="Start").click()
        expect(status).to_have_text("Running: the audit has found nothing so far")
        expect(panel).to_contain_text(re.compile(r"1 allocated, ([2-9]|\d\d+) refused"))
        expect(link).to_be_hidden()
        page.get_by_role("button", name="Stop").click()
        expect(status).to_contain_text("PASSED, but most calls were refused")
        with page.expect_popup() as opened:
            link.click()
        expect(opened.value.get_by_role("heading", level=1)).to_have_text("Passed")
        expect(opened.value.locator("header")).to_contain_text("but most calls were refused")

        script += [allocate, lambda _: replies[-1], lambda _: (500, {"message": MARKUP})]
        page.get_by_role("button", name="New").click()
        page.get_by_role("button", name="Start").click()
        expect(status).to_have_text("Running: the audit has found a violation")
        expect(panel).to_contain_text(f"{replies[-1][1]['gameServerName']} was given to 2 callers")
        expect(panel).to_contain_text("1 failed")
        page.get_by_role("button", name="Stop").click()
        expect(status).to_have_text("Load test allocate of default/arena: FAILED")
        expect(panel).to_contain_text(MARKUP)
        expect(panel.locator("img, td b")).to_have_count(0)
        assert end() == 1


def test_fault_is_excused_only_if_it_happened(tester):
    def run(*options):
        argv = ["muster", "loadtest", "steady", "--fleet=arena", "--headless", "--rate=1", "--audit-report=report.json"]
        process = subprocess.run(
            [*argv, *options], cwd=tester.folder, env=tester.variables, input="", text=True, check=False
        )
        return process.returncode, json.loads((tester.folder / "report.json").read_text())

    code, report = run("--run-time=8", "--fault=game-crashes", "--fault-after=0")
    [excused] = report["fault"]["excused"]
    assert (code, report["fault"]["onset"]) == (0, f"the game of {excused['server']} crashed")
    assert [event["message"] for event in report["events"]] == ["game-crashes begins"]

    # The only call is answered before this fault begins, so it finds no reply to lose.
    code, report = run("--rate=0.001", "--run-time=12", "--fault=reply-lost", "--fault-after=2", "--fault-seconds=1")
    assert (code, report["verdict"], report["fault"]["excused"]) == (3, "inconclusive", [])
    assert report["doubts"] == ["the fault reply-lost had no effect: lost replies: 0 of 1"]
