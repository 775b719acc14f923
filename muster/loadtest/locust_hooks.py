"""Wires the harness into Locust's events. A scenario derives its users from `AuditedUser`."""

import logging
import os
import signal
import sys
from typing import ClassVar, cast
from weakref import WeakKeyDictionary

import gevent
import locust.log
from flask import Flask, Response, jsonify, request
from locust import User, events, task
from locust.env import Environment
from locust.runners import MasterRunner, Runner, WorkerRunner
from locust.web import WebUI

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from muster.loadtest.audit.findings import Verdict, worst
from muster.loadtest.calls.caller import CALLS_MESSAGE, FINISH_MESSAGE, Caller, log
from muster.loadtest.options import add_options
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.reports.page import as_html
from muster.loadtest.reports.text import describe
from muster.loadtest.running.auditor import EXIT_BAD_INPUT, EXIT_CODES, Auditor
from muster.loadtest.running.run import Run
from muster.loadtest.scenarios import Scenario
from muster.loadtest.settings import HOST_VARIABLE

# Without this pause, users of an empty fleet would measure only how fast they can be refused.
_BACK_OFF_SECONDS = 0.1

_callers: WeakKeyDictionary[Environment, Caller] = WeakKeyDictionary()
_scenarios: dict[str, Scenario] = {}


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


def keep_import_path(path: list[str]) -> None:
    def restore(**_: object) -> None:
        sys.path[:] = path

    events.init_command_line_parser.add_listener(restore)


def _scenario() -> Scenario:
    if len(_scenarios) != 1:
        print(f"Load one scenario, not {len(_scenarios)}: {', '.join(_scenarios)}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    return next(iter(_scenarios.values()))


def _install(environment: Environment, runner: Runner, web_ui: WebUI | None = None, **_: object) -> None:
    environment.host = environment.host or os.environ.get(HOST_VARIABLE)
    # Ctrl-C must go to the main greenlet. Python would raise it in any one, which could lose a reply or a watch event.
    gevent.signal_handler(signal.SIGINT, gevent.kill, gevent.getcurrent(), KeyboardInterrupt)
    caller = None if isinstance(runner, MasterRunner) else Caller(environment, runner)
    auditor = None if isinstance(runner, WorkerRunner) else Auditor(environment, runner, _scenario())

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
        # Locust would exit with 1 after any failed call. Here the thresholds decide that.
        crashed = bool(runner.exceptions or locust.log.unhandled_greenlet_exception)
        verdicts = [auditor.verdict() if auditor else Verdict.PASSED, *[Verdict.INCONCLUSIVE] * crashed]
        environment.process_exit_code = EXIT_CODES[worst(verdicts)]

    events.quitting.add_listener(conclude)
    if caller:
        _callers[environment] = caller
        events.report_to_master.add_listener(caller.report)
        runner.register_message(FINISH_MESSAGE, caller.finish, concurrent=True)
    if auditor:
        runner.register_message(CALLS_MESSAGE, auditor.receive)
        _present(auditor, environment, web_ui)


def _present(auditor: Auditor, environment: Environment, web_ui: WebUI | None) -> None:
    def print_last(**_: object) -> None:
        if auditor.report:
            logging.getLogger("locust.stats_logger").info(describe(auditor.report))
        else:
            log.error("There is no report. If the run ended while its audit was starting, give it a longer --run-time.")

    options = vars(environment.parsed_options)
    if web_ui:
        _extend_web_ui(auditor, web_ui)
    else:
        events.quit.add_listener(print_last)
    if not web_ui or options["autostart"] or options["dry_run"]:
        try:
            settings = auditor.settings({})
            if options["dry_run"]:
                sys.exit(0)
            Run(settings)
        except (InvalidError, MusterError) as error:
            log.error("%s", error)
            sys.exit(EXIT_BAD_INPUT)


def _extend_web_ui(auditor: Auditor, web_ui: WebUI) -> None:
    def check_form() -> Response | None:
        try:
            Run(auditor.settings(request.form.to_dict()))
        except (InvalidError, MusterError) as error:
            return jsonify(success=False, message=str(error), host=request.form.get("host"))
        return None

    def before_request() -> Response | None:
        starting = request.endpoint == "locust.swarm" and request.method == "POST"
        refusal: Response | None = web_ui.auth_required_if_enabled(check_form)() if starting else None
        return refusal

    def last_audit() -> tuple[Response, int]:
        return (jsonify(auditor.report), 200) if auditor.report else (jsonify(message="No run has ended yet."), 404)

    def last_page() -> tuple[str, int]:
        return (as_html(auditor.report), 200) if auditor.report else ("No run has ended yet.", 404)

    prefix = vars(web_ui.environment.parsed_options)["web_base_path"]
    app = cast(Flask, web_ui.app)
    app.before_request(before_request)
    app.add_url_rule(f"{prefix}/audit", view_func=web_ui.auth_required_if_enabled(last_audit))
    app.add_url_rule(f"{prefix}/audit.html", view_func=web_ui.auth_required_if_enabled(last_page))


events.init_command_line_parser.add_listener(lambda parser, **_: add_options(parser, _scenario()))
events.init.add_listener(_install)
