"""Runs one of the collection's modules inside the test's own process."""

import importlib
import importlib.util
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import UNALLOCATED
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._tasks.connection_options import CONNECTION_OPTIONS
from ansible_collections.muster.agones.plugins.module_utils._tasks.runner import Task, perform
from muster.testing.errors import ClusterError, NoServerError

_MODULES = "ansible_collections.muster.agones.plugins.modules"


@dataclass(frozen=True)
class _Caller:
    params: Json
    wants_diff: bool = False

    def warn(self, warning: str) -> None:
        warnings.warn(warning, stacklevel=1)

    def show_progress(self, text: str) -> None:
        """A failure's message says what the module was waiting for."""

    def keep_secret(self, value: str) -> None:
        """The result goes to the test, and is not printed."""


def run(name: str, options: Mapping[str, object], kubeconfig: Path) -> Json:
    __tracebackhide__ = True
    task = _task_named(name)
    # The connection options would also read K8S_AUTH_* variables, which may name another cluster.
    own = {key: spec for key, spec in task.argument_spec.items() if key not in CONNECTION_OPTIONS}
    given = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    checked = ArgumentSpecValidator(own, **task.constraints).validate(given)
    if checked.error_messages:
        raise ClusterError(f"{name}: {'; '.join(checked.error_messages)}")
    connection = {key: spec.get("default") for key, spec in CONNECTION_OPTIONS.items()} | {
        "kubeconfig": str(kubeconfig)
    }
    result = perform(task, _Caller(checked.validated_parameters | connection), check_mode=False)
    if result.get("failed"):
        raise (NoServerError if result.get("outcome") == UNALLOCATED else ClusterError)(result["msg"])
    return result


def _task_named(name: str) -> Task:
    short = name.removeprefix("muster.agones.")
    is_public = short.isidentifier() and not short.startswith(("internal_", "_"))
    if not is_public or not importlib.util.find_spec(f"{_MODULES}.{short}"):
        raise ClusterError(f"muster.agones has no module named {name!r}.")
    task: Task = importlib.import_module(f"{_MODULES}.{short}").TASK
    return task
