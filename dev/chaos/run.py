"""Performs one fault run, as a sandbox's command. Its arguments are OPTIONS_JSON and REPORTS_FOLDER."""

import asyncio
import json
import math
import os
import sys
import time
from pathlib import Path

import uvloop

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from chaos.audit import report
from chaos.audit.checks import has_settled
from chaos.audit.evidence import Evidence, Injection
from chaos.audit.history import History
from chaos.errors import RunError
from chaos.faults.injector import Injector
from chaos.faults.schedule import Options, Step, lanes
from chaos.faults.wiring import Wiring, wired
from chaos.load.load import Load
from chaos.scene.fleets import Fleets
from chaos.scene.nodes import add_process_node
from muster.kube import ApiError, Client, load_config
from muster.sandbox.faults.patience import until
from muster.sandbox.faults.request import FaultError
from muster.sandbox.state import Folder
from muster.service.runtime import running

_STALL_SECONDS = 90
_SETTLE_SECONDS = 60
# This many allocations must follow a lane's last fault, so that its next one meets a cluster under load.
_MIN_PROGRESS = 50
_TRIES = 3


class Run:
    def __init__(self, options: Options, evidence: Evidence, sandbox: Folder, client: Client, wiring: Wiring) -> None:
        self._options = options
        self._evidence = evidence
        self._sandbox = sandbox
        self._client = client
        self._wiring = wiring
        self._fleets = Fleets(client)
        self._history = History(evidence, 0)
        self._injector = Injector(client, sandbox, wiring, self._history, evidence)

    async def perform(self) -> None:
        history = self._history
        await add_process_node(self._client, self._sandbox, self._options.python or sys.executable)
        history.revision = await self._fleets.create()
        try:
            async with running(history.follow(self._sandbox)):
                await self._disturb(history)
                await self._settle(history)
        finally:
            self._note_crashes()

    async def _disturb(self, history: History) -> None:
        def is_ready() -> bool:
            ready = sum(states.state_of(server) == states.READY for server in history.servers.values())
            return ready >= self._fleets.first_size

        def is_over() -> bool:
            return len(self._evidence.answers) >= self._options.allocations and all(lane.done() for lane in following)

        if not await until(is_ready, _STALL_SECONDS):
            raise RunError(f"the fleets were not seen Ready within {_STALL_SECONDS} s")
        urls = [door.url for door in self._wiring.doors]
        load = Load(self._client, urls, history, self._evidence, self._options.seed, self._injector.conditions)
        async with running(self._require_progress()), asyncio.TaskGroup() as tasks:
            following = [tasks.create_task(self._follow(lane)) for lane in lanes(self._options)]
            tasks.create_task(load.run(is_over))

    async def _require_progress(self) -> None:
        deadline, answers = time.monotonic() + self._options.max_seconds, self._evidence.answers
        count, changed_at = 0, time.monotonic()
        while time.monotonic() < deadline:
            await asyncio.sleep(1)
            if len(answers) > count:
                count, changed_at = len(answers), time.monotonic()
            if time.monotonic() - changed_at > _STALL_SECONDS:
                raise RunError(f"nothing was allocated for {_STALL_SECONDS} s")
        raise RunError(f"the load did not end within {self._options.max_seconds} s; raise --max-seconds")

    async def _follow(self, lane: list[Step]) -> None:
        for step in lane:
            await self._allocations_reach(max(step.after_allocations, 1))
            await self._fleets.change(step.replicas, roll=step.rolls)
            await asyncio.sleep(step.lead_seconds)
            # A fault in another lane can take away this one's target.
            for _ in range(_TRIES):
                injection = await self._inject(step)
                await self._allocations_reach(len(self._evidence.answers) + _MIN_PROGRESS)
                if injection.effect:
                    break

    async def _allocations_reach(self, count: int) -> None:
        await until(lambda: len(self._evidence.answers) >= count, math.inf)

    async def _inject(self, step: Step) -> Injection:
        began, allocations = time.time(), len(self._evidence.answers)
        effect = await self._injector.inject(step)
        seconds = round(time.time() - began, 1)
        injection = Injection(step.kind, timestamp(began, precise=True), seconds, allocations, effect)
        self._evidence.injections.append(injection)
        print(f"{allocations:>7,}  {step.kind:<28}{seconds:>5} s  {effect or 'no effect was seen'}", flush=True)
        return injection

    async def _settle(self, history: History) -> None:
        deadline = time.monotonic() + _SETTLE_SECONDS
        while not has_settled(self._evidence) and time.monotonic() < deadline:
            await asyncio.sleep(1)
            await self._look(history)

    async def _look(self, history: History) -> None:
        self._evidence.ending = None
        ending = await self._fleets.ending()
        if not await until(lambda: history.revision >= ending.revision, _STALL_SECONDS):
            raise RunError(f"etcd's history was read only up to revision {history.revision} of {ending.revision}")
        self._evidence.ending = ending

    def _note_crashes(self) -> None:
        cluster, services = self._sandbox.cluster, self._sandbox.services
        for group, notes in ((services, self._evidence.crashes), (cluster, self._evidence.doubts)):
            for name in group.names():
                if not group.pid(name) and name not in self._injector.stopped:
                    notes.append(f"{name} stopped by itself")
        for name in services.names():
            if count := self._wiring.processes.log(name).count("Traceback (most recent call last)"):
                self._evidence.crashes.append(f"{name} logged {count} tracebacks")


async def _gather(options: Options, sandbox: Folder) -> Evidence:
    evidence = Evidence()
    try:
        async with (
            Client(load_config(sandbox.kubeconfig), "chaos") as client,
            wired(sandbox, is_own_release=not options.python) as wiring,
        ):
            await Run(options, evidence, sandbox, client, wiring).perform()
    except* (RunError, FaultError, ProcessError, ApiError) as errors:
        evidence.doubts += _causes(errors)
    return evidence


def _causes(error: BaseException) -> list[str]:
    if isinstance(error, BaseExceptionGroup):
        return [cause for inner in error.exceptions for cause in _causes(inner)]
    return [str(error)]


def main(options: Options, reports: Path) -> None:
    began = time.monotonic()
    evidence = uvloop.run(_gather(options, Folder(Path(os.environ["MUSTER_SANDBOX"]))))
    report.write(reports, options, evidence, time.monotonic() - began)


if __name__ == "__main__":
    try:
        main(Options(**json.loads(sys.argv[1])), Path(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(130)
