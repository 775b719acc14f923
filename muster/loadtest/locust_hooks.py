"""Wires the harness into Locust's events. A scenario derives its users from `AuditedUser`."""

import logging
import os
import signal
import sys
from typing import ClassVar
from weakref import WeakKeyDictionary

import gevent
import locust.log
from locust import User, events, task
from locust.env import Environment
from locust.runners import MasterRunner, Runner, WorkerRunner
from locust.web import WebUI

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from muster.loadtest.audit.findings import Verdict, worst
from muster.loadtest.calls.audited_call import OwnCalls
from muster.loadtest.calls.caller import CALLS_MESSAGE, FINISH_MESSAGE, STEP_MESSAGE, Caller, log
from muster.loadtest.options import add_options
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.reports.text import describe
from muster.loadtest.running.auditor import EXIT_BAD_INPUT, EXIT_CODES, Auditor
from muster.loadtest.running.run import Run
from muster.loadtest.scenarios import LOCUSTFILE, Scenario
from muster.loadtest.settings import HOST_VARIABLE
from muster.loadtest.web.routes import extend_web_ui

# Without this pause, users of an empty fleet would measure only how fast they can be refused.
_BACK_OFF_SECONDS = 0.1

_callers: WeakKeyDictionary[Environment, Caller] = WeakKeyDictionary()
_scenarios: dict[str, Scenario] = {}
_audit_codes: WeakKeyDictionary[Environment, int] = WeakKeyDictionary()


def _as_text(record: logging.LogRecord) -> bool:
    """Our messages quote the cluster and the allocator, and Locust prints them as they are."""
    record.msg, record.args = printable_lines(record.getMessage()), None
    return True


logging.getLogger("muster.loadtest").addFilter(_as_text)


class AuditedUser(User):
    abstract = True
    scenario: ClassVar[Scenario]

    def __init_subclass__(cls) -> None:
        _scenarios[cls.scenario.name] = cls.scenario

    @task
    def allocate(self) -> None:
        shift = _callers[self.environment].shift
        # No call may be made while no audit is recording. In an open loop the clock makes them, not the users.
        if shift is None or shift.settings.is_open_loop:
            gevent.sleep(_BACK_OFF_SECONDS)
            return
        served = shift.call() is Outcome.ALLOCATED
        gevent.sleep(max(shift.settings.pause, 0 if served else _BACK_OFF_SECONDS))


def audit_the_locustfile() -> None:
    if LOCUSTFILE.name not in _scenarios:
        _scenarios[LOCUSTFILE.name] = LOCUSTFILE
        # Locust calls these listeners in reverse, so this one follows those that the locustfile adds later.
        events.quitting.add_listener(_worsen_exit_code)


def own_calls() -> OwnCalls | None:
    """Where the locustfile's calls are noted. None while no audit is recording."""
    return next((each.own_calls for each in _callers.values() if each.own_calls and each.own_calls.is_open), None)


def _worsen_exit_code(environment: Environment, **_: object) -> None:
    """A studio's locustfile keeps its exit code, unless the audit has found worse."""
    code, runner = _audit_codes.get(environment, 0), environment.runner
    has_failed = environment.process_exit_code
    if has_failed is None and runner and (runner.errors or runner.exceptions):
        has_failed = vars(environment.parsed_options)["exit_code_on_error"]
    if code == EXIT_CODES[Verdict.FAILED] or (code and not has_failed):
        environment.process_exit_code = code


def keep_import_path(path: list[str]) -> None:
    def restore(**_: object) -> None:
        sys.path[:] = path

    events.init_command_line_parser.add_listener(restore)


def _scenario() -> Scenario:
    if len(_scenarios) != 1:
        several = f"Load one scenario, not {len(_scenarios)}: {', '.join(_scenarios)}"
        print(several if _scenarios else "Call attach_audit() at the top of the locustfile.", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    return next(iter(_scenarios.values()))


def _install(environment: Environment, runner: Runner, web_ui: WebUI | None = None, **_: object) -> None:
    scenario = _scenario()
    if not scenario.is_external:
        environment.host = environment.host or os.environ.get(HOST_VARIABLE)
    # Ctrl-C must go to the main greenlet. Python would raise it in any one, which could lose a reply or a watch event.
    gevent.signal_handler(signal.SIGINT, gevent.kill, gevent.getcurrent(), KeyboardInterrupt)
    caller = None if isinstance(runner, MasterRunner) else Caller(environment, runner, scenario)
    auditor = None if isinstance(runner, WorkerRunner) else Auditor(environment, runner, scenario)

    # The watch opens before the first call and closes after the last.
    sides: list[Auditor | Caller] = [side for side in (auditor, caller) if side]
    for side in sides:
        events.test_start.add_listener(side.start)
    for side in reversed(sides):
        events.test_stop.add_listener(side.finish)

    def conclude(**_: object) -> None:
        """Finish an interrupted run now. Locust would stop it only after it had set the exit code and signed off."""
        for side in reversed(sides):
            side.finish()
        verdict = auditor.verdict() if auditor else Verdict.PASSED
        if scenario is LOCUSTFILE:
            _audit_codes[environment] = EXIT_CODES[verdict]
            return
        # Locust would exit with 1 after any failed call. Here the thresholds decide that.
        crashed = bool(runner.exceptions or locust.log.unhandled_greenlet_exception)
        environment.process_exit_code = EXIT_CODES[worst([verdict, *[Verdict.INCONCLUSIVE] * crashed])]

    events.quitting.add_listener(conclude)
    if caller:
        _callers[environment] = caller
        events.report_to_master.add_listener(caller.report)
        runner.register_message(FINISH_MESSAGE, caller.finish, concurrent=True)
        runner.register_message(STEP_MESSAGE, caller.play_step)
        events.test_stopping.add_listener(caller.await_own_calls)
    if auditor:
        runner.register_message(CALLS_MESSAGE, auditor.receive)
        if web_ui:
            extend_web_ui(web_ui, auditor, caller)
        _present(auditor, environment, web_ui)


def _present(auditor: Auditor, environment: Environment, web_ui: WebUI | None) -> None:
    def print_last(**_: object) -> None:
        if auditor.report:
            logging.getLogger("locust.stats_logger").info(describe(auditor.report))
        else:
            log.error("There is no report. If the run ended while its audit was starting, give it a longer --run-time.")

    options = vars(environment.parsed_options)
    if not web_ui:
        events.quit.add_listener(print_last)
    if not web_ui or options["autostart"] or options["dry_run"]:
        try:
            settings, baseline = auditor.settings({}), auditor.baseline
            if options["dry_run"]:
                sys.exit(0)
            Run(settings, baseline).prepare()
        except (InvalidError, MusterError) as error:
            log.error("%s", error)
            sys.exit(EXIT_BAD_INPUT)


events.init_command_line_parser.add_listener(lambda parser, **_: add_options(parser, _scenario()))
events.init.add_listener(_install)
