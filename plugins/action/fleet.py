# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Answers a `fleet` task that has nothing to change without sending the module, which takes most of such a task's time.

It calls the module's own function with a client that cannot write. If that function wants to write, warns or fails,
the module runs as usual.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import chdir, suppress
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import normal

from ..module_utils._kube.client import Client
from ..module_utils._rules.errors import InvalidError, MusterError
from ..module_utils._rules.kube.objects import Json
from ..module_utils._tasks.connection_options import CONNECTION_OPTIONS
from ..module_utils._tasks.fleets.manage import FleetOptions, manage_fleets
from ..module_utils._tasks.manifests.present_absent import STATE_CONSTRAINTS
from ..module_utils._tasks.runner import check_request_options
from ..module_utils._tasks.waiting import deadline_from
from ..modules import fleet


def _leave_to_the_module(reason: str) -> NoReturn:
    raise MusterError(reason)


@dataclass(frozen=True)
class _Task:
    params: FleetOptions

    def warn(self, warning: str) -> None:
        _leave_to_the_module(warning)


class _Reader(Client):
    def request(self, method: str, path: str, body: object = None, **options: Any) -> Json:
        # A schema is asked for only when the manifest differs from what is stored.
        if method != "GET" or path.startswith("/openapi/"):
            _leave_to_the_module("there is something to do")
        return super().request(method, path, body, **options)


class ActionModule(normal.ActionModule):
    def run(self, tmp: Any = None, task_vars: Any = None) -> Any:
        if self._module_would_see_the_same(task_vars or {}):
            # A module runs in its playbook's folder.
            with suppress(InvalidError, MusterError, ImportError), chdir(self._loader.get_basedir()):
                return self._unchanged()
        return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]

    def _module_would_see_the_same(self, variables: Mapping[str, Any]) -> bool:
        """Whether the module would run with this machine, user, environment and Python.

        It must also be Linux, because only there can Ansible's forked workers use the network safely.
        """
        task, connection = self._task, self._connection
        if sys.platform != "linux" or connection.transport != "local" or connection.become:
            return False
        if task.async_val or any(task.environment or ()):
            return False
        if task.delegate_to:
            variables = variables.get("ansible_delegated_vars", {}).get(task.delegate_to, {})
        return bool(self._templar.template(variables.get("ansible_python_interpreter")) == sys.executable)

    def _unchanged(self) -> dict[str, object]:
        try:
            # This gives plain values, as the module would get them.
            arguments = json.loads(json.dumps(self._task.args))
        except TypeError as error:
            _leave_to_the_module(str(error))
        checked = ArgumentSpecValidator(CONNECTION_OPTIONS | fleet.OPTIONS, **STATE_CONSTRAINTS).validate(arguments)
        params = checked.validated_parameters
        if checked.error_messages or params["state"] != "present":
            _leave_to_the_module("not a valid task with state=present")
        check_request_options(params)
        client = _Reader(params | {"request_retries": 0}, dry_run=self._task.check_mode)
        options = cast("FleetOptions", params)
        # Any waiting is left to the module, but a bad wait_timeout must still be refused.
        deadline_from(options, client)
        result = manage_fleets(_Task({**options, "wait_timeout": 0}), client)
        return {key: value for key, value in result.items() if key != "diff" or self._task.diff}
