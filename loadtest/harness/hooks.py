"""Wires the harness into Locust's events. A scenario derives its users from `AuditedUser`."""

import logging
import os
import signal
import sys
from typing import Any, cast
from weakref import WeakKeyDictionary

import gevent
from flask import Flask, Response, jsonify, request
from locust import User, events
from locust.env import Environment
from locust.runners import MasterRunner, Runner, WorkerRunner
from locust.web import WebUI

from ansible_collections.muster.agones.plugins.module_utils._errors import ModuleError
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from loadtest.harness.auditor import EXIT_BAD_INPUT, Auditor, log
from loadtest.harness.caller import CALLS_MESSAGE, FINISH_MESSAGE, Caller, Shift
from loadtest.harness.report import describe
from loadtest.harness.settings import HOST_VARIABLE, add_options

_callers: WeakKeyDictionary[Environment, Caller] = WeakKeyDictionary()


class AuditedUser(User):
    abstract = True

    @property
    def shift(self) -> Shift | None:
        """None while no audit is recording, and then no call may be made."""
        return _callers[self.environment].shift


def _install(environment: Environment, runner: Runner, web_ui: WebUI | None = None, **_: Any) -> None:
    environment.host = environment.host or os.environ.get(HOST_VARIABLE)
    # Python would raise it in whichever greenlet is running, which may hold a reply or a watch event.
    gevent.signal_handler(signal.SIGINT, gevent.kill, gevent.getcurrent(), KeyboardInterrupt)
    caller = None if isinstance(runner, MasterRunner) else Caller(environment, runner)
    auditor = None if isinstance(runner, WorkerRunner) else Auditor(environment, runner)

    # The watch opens before the first call and closes after the last.
    sides: list[Auditor | Caller] = [side for side in (auditor, caller) if side]
    for side in sides:
        events.test_start.add_listener(side.start)
    for side in reversed(sides):
        events.test_stop.add_listener(side.finish)

    def conclude(**_: Any) -> None:
        """Locust fixes its exit code, and a worker signs off, before a run that was interrupted is stopped."""
        for side in reversed(sides):
            side.finish()
        if auditor and (code := auditor.exit_code()):
            environment.process_exit_code = code

    events.quitting.add_listener(conclude)
    if caller:
        _callers[environment] = caller
        events.report_to_master.add_listener(caller.report)
        runner.register_message(FINISH_MESSAGE, caller.finish, concurrent=True)
    if auditor:
        runner.register_message(CALLS_MESSAGE, auditor.receive)
        _present(auditor, environment, web_ui)


def _present(auditor: Auditor, environment: Environment, web_ui: WebUI | None) -> None:
    def print_last(**_: Any) -> None:
        if auditor.report:
            logging.getLogger("locust.stats_logger").info(describe(auditor.report))

    if web_ui:
        _extend_web_ui(auditor, web_ui)
    else:
        events.quit.add_listener(print_last)
    if not web_ui or vars(environment.parsed_options)["autostart"]:
        try:
            auditor.prepare({})
        except (InvalidError, ModuleError) as error:
            log.error("%s", error)
            sys.exit(EXIT_BAD_INPUT)


def _extend_web_ui(auditor: Auditor, web_ui: WebUI) -> None:
    def check_form() -> Response | None:
        try:
            auditor.prepare(request.form.to_dict())
        except (InvalidError, ModuleError) as error:
            return jsonify(success=False, message=str(error), host=request.form.get("host"))
        return None

    def before_request() -> Any:
        starting = request.endpoint == "locust.swarm" and request.method == "POST"
        return web_ui.auth_required_if_enabled(check_form)() if starting else None

    def last_audit() -> tuple[Response, int]:
        return (jsonify(auditor.report), 200) if auditor.report else (jsonify(message="No run has ended yet."), 404)

    prefix = vars(web_ui.environment.parsed_options)["web_base_path"]
    app = cast(Flask, web_ui.app)
    app.before_request(before_request)
    app.add_url_rule(f"{prefix}/audit", view_func=web_ui.auth_required_if_enabled(last_audit))


events.init_command_line_parser.add_listener(lambda parser, **_: add_options(parser))
events.init.add_listener(_install)
