# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private. The action of every module. It brings the controller's files, and runs a local task inside Ansible.

Packing a module and starting a Python for it takes most of a task's time, and a local task needs neither.

Each module has a file in `action/` that only imports this class. With redirects in runtime.yml, Ansible would know
all modules by one name, and would silently drop their `module_defaults`.
"""

from __future__ import annotations

import json
import pkgutil
import sys
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values
from ansible.plugins.action import normal
from ansible.utils.display import Display

from .. import modules
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube.objects import Json, dig
from ..module_utils._rules.kube.printable import printable_lines
from ..module_utils._startup import collect_garbage_rarely
from ..module_utils._tasks.runner import Task, perform
from ._controller_files import ControllerFiles

# Ansible loads this file once, and forks for each task. So what is imported here costs a task nothing.
_TASKS: dict[str, Task] = {
    each.name: import_module(f"{modules.__name__}.{each.name}").TASK for each in pkgutil.iter_modules(modules.__path__)
}
_HAS_LIBRARIES = all(map(find_spec, ("kubernetes", "jmespath")))
if _HAS_LIBRARIES:
    import_module("urllib3")


@dataclass(frozen=True)
class _LocalModule:
    params: Json
    wants_diff: bool
    secrets: set[str]
    no_log: bool

    def keep_secret(self, value: str) -> None:
        self.secrets.add(value)

    def warn(self, warning: str) -> None:
        Display().warning(remove_values(warning, self.secrets))

    def show_progress(self, text: str) -> None:
        # Standard output is the callback's, which may be writing JSON.
        if not self.no_log:
            Display().display(text, color=constants.COLOR_VERBOSE, stderr=True)  # type: ignore[attr-defined]


class ActionModule(normal.ActionModule):
    def run(self, tmp: Any = None, task_vars: Any = None) -> Any:
        task = _TASKS[str(self._task.resolved_action).rpartition(".")[2]]
        finder = ControllerFiles(self, task_vars)
        try:
            files = finder.needed_for(self._task.args, takes_folders=dig(task.argument_spec, "src", "type") == "list")
        except InvalidError as error:
            return {"failed": True, "msg": printable_lines(str(error))}
        if files:
            self._task.args["controller_files"] = files
        try:
            may_run_here = task.may_run_in_ansible and self._module_would_see_the_same(task_vars)
            if may_run_here and (result := self._run_here(task)):
                return result
            if finder.has_decrypted and (exposure := _exposure_of_arguments()):
                return {"failed": True, "msg": f"This task uses a vaulted file, and {exposure}. Turn that setting off."}
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        finally:
            # Callback plugins get the task's arguments with its result, and some keep them.
            self._task.args.pop("controller_files", None)

    def _module_would_see_the_same(self, variables: Mapping[str, Any]) -> bool:
        """Whether the module would run with this machine, user and environment, and a Python that is as good.

        It must also be Linux, because only there can Ansible's forked workers use the network safely.
        """
        task, connection = self._task, self._connection
        if sys.platform != "linux" or connection.transport != "local" or connection.become:
            return False
        if task.async_val or any(task.environment or ()):
            return False
        if task.delegate_to:
            variables = variables.get("ansible_delegated_vars", {}).get(task.delegate_to, {})
        config = constants.config
        python = self._templar.template(config.get_config_value("INTERPRETER_PYTHON", variables=variables))
        return _HAS_LIBRARIES if str(python).startswith("auto") else _is_ansibles_own(Path(python))

    def _run_here(self, task: Task) -> Json | None:
        """Returns None for arguments that the module must judge, so that it words the refusal. Nothing has run then."""
        try:
            # This gives plain values, as the module would get them.
            arguments = json.loads(json.dumps(self._task.args))
        except TypeError:
            return None
        checked = ArgumentSpecValidator(task.argument_spec, **task.constraints).validate(arguments)
        if checked.error_messages or checked._warnings:
            return None
        params = checked.validated_parameters
        secrets = set(checked._no_log_values)
        module = _LocalModule(params, self._task.diff, secrets, self._task.no_log)
        collect_garbage_rarely()
        # A module runs in its playbook's folder.
        with chdir(self._loader.get_basedir()):
            result = perform(task, module, check_mode=self._task.check_mode)
        result |= {"invocation": {"module_args": params}}
        plain: Json = json.loads(json.dumps(remove_values(result, secrets) if secrets else result))
        return plain


def _exposure_of_arguments() -> str | None:
    """How Ansible would give away a shipped module's arguments, in spite of `no_log`."""
    if constants.config.get_config_value("DEFAULT_KEEP_REMOTE_FILES"):
        return "ANSIBLE_KEEP_REMOTE_FILES would leave it decrypted on the task's host"
    return "ANSIBLE_DEBUG would print it decrypted" if constants.config.get_config_value("DEFAULT_DEBUG") else None


def _is_ansibles_own(python: Path) -> bool:
    # A virtual environment has several names for its Python, and all are links to one outside it.
    own = Path(sys.executable)
    return python.parent == own.parent and python.resolve() == own.resolve()
