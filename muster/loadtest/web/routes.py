"""The audit's addresses in Locust's web server, and the check of its form."""

from pathlib import Path
from typing import cast

from flask import Flask, Response, jsonify, request
from locust.web import WebUI

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from muster.loadtest.calls.caller import Caller
from muster.loadtest.reports.page import as_html
from muster.loadtest.running.auditor import Auditor
from muster.loadtest.running.run import Run
from muster.loadtest.web.panel import Panel

# Locust's own extra tabs stop updating when a run stops, which is before there is a verdict.
_PANEL = Path(__file__).with_name("panel.html").read_bytes()


def extend_web_ui(web_ui: WebUI, auditor: Auditor, caller: Caller | None) -> None:
    panel = Panel(auditor, caller)

    def check_form() -> Response | None:
        try:
            Run(auditor.settings(request.form.to_dict()), auditor.baseline).prepare()
        except (InvalidError, MusterError) as error:
            return jsonify(success=False, message=str(error), host=request.form.get("host"))
        return None

    def before_request() -> Response | None:
        starting = request.endpoint == "locust.swarm" and request.method == "POST"
        refusal: Response | None = web_ui.auth_required_if_enabled(check_form)() if starting else None
        return refusal

    def add_panel(response: Response) -> Response:
        if request.endpoint == "locust.index" and response.status_code == 200:
            before, end, after = response.get_data().rpartition(b"</body>")
            response.set_data(before + _PANEL + end + after if end else after)
        return response

    def last_audit() -> tuple[Response, int]:
        return (jsonify(auditor.report), 200) if auditor.report else (jsonify(message="No run has ended yet."), 404)

    def last_page() -> tuple[str, int]:
        return (as_html(auditor.report), 200) if auditor.report else ("No run has ended yet.", 404)

    def panel_content() -> Response:
        return jsonify(panel.content())

    prefix = vars(web_ui.environment.parsed_options)["web_base_path"]
    app = cast(Flask, web_ui.app)
    app.before_request(before_request)
    app.after_request(add_panel)
    for path, view in (("audit", last_audit), ("audit.html", last_page), ("audit/panel", panel_content)):
        app.add_url_rule(f"{prefix}/{path}", view_func=web_ui.auth_required_if_enabled(view))
