"""Private. Runs a task, as a module or inside Ansible: checks its options, connects, and turns errors into messages."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._kube.client import Client
from .._kube.missing import hint_at_namespace
from .._kube.progress import progress_shown_by
from .._rules.errors import InvalidError, MusterError
from .._rules.kube.objects import Json
from .._rules.kube.printable import printable_lines
from .connection_options import CONNECTION_OPTIONS
from .controller_files import CONTROLLER_FILES_OPTION, with_sent_kubeconfig
from .secrecy import VaultedManifest, kubeconfig_secrets

_PACKAGES = {"yaml": "kubernetes", "urllib3": "kubernetes", "socks": "PySocks"}

_Options_co = TypeVar("_Options_co", covariant=True)


class Module(Protocol[_Options_co]):
    """What a task knows of Ansible. In check mode, the task's client has `dry_run` set."""

    @property
    def params(self) -> _Options_co: ...

    def warn(self, warning: str, /) -> None: ...

    def show_progress(self, text: str, /) -> None: ...

    def keep_secret(self, value: str, /) -> None:
        """Blanks it wherever it appears in the result."""

    @property
    def wants_diff(self) -> bool: ...


class Task:
    """A module's function and options. `constraints` are AnsibleModule's, such as `mutually_exclusive`."""

    def __init__(
        self,
        function: Callable[[Module[Any], Client], Mapping[str, object]],
        options: Mapping[str, object],
        *,
        may_run_in_ansible: bool = True,
        **constraints: Any,
    ) -> None:
        self.function = function
        self.argument_spec = {**CONNECTION_OPTIONS, **CONTROLLER_FILES_OPTION, **options}
        self.may_run_in_ansible = may_run_in_ansible
        self.constraints = constraints


class _ShippedModule(AnsibleModule):
    def log(self, *args: object, **kwargs: object) -> None:
        self.hide_secrets()
        super().log(*args, **kwargs)  # type: ignore[no-untyped-call]

    def fail_json(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.hide_secrets()
        super().fail_json(*args, **kwargs)

    def hide_secrets(self) -> None:
        self.no_log_values.update(kubeconfig_secrets(getattr(self, "params", {}).get("kubeconfig")))

    def show_progress(self, text: str) -> None:
        """Ansible shows nothing of a module until it ends."""

    def keep_secret(self, value: str) -> None:
        self.no_log_values.add(value)

    @property
    def wants_diff(self) -> bool:
        return bool(self._diff)


@dataclass(frozen=True)
class _Careful:
    """Ansible prints texts as they are, and they may quote the cluster or a vault."""

    module: Module[Json]
    params: Json
    vaulted: VaultedManifest

    @property
    def wants_diff(self) -> bool:
        return self.module.wants_diff

    def keep_secret(self, value: str) -> None:
        self.module.keep_secret(value)

    def warn(self, warning: str) -> None:
        self.module.warn(printable_lines(self.vaulted.masked(warning)))

    def show_progress(self, text: str) -> None:
        self.module.show_progress(printable_lines(self.vaulted.masked(text)))


def run_module(task: Task) -> NoReturn:
    module = _ShippedModule(task.argument_spec, supports_check_mode=True, **task.constraints)  # type: ignore[no-untyped-call]
    module.hide_secrets()
    result = perform(task, module, check_mode=module.check_mode)
    if result.get("failed"):
        module.fail_json(**result)
    module.exit_json(**result)


def perform(task: Task, module: Module[Json], *, check_mode: bool) -> Json:
    """Returns the task's result, also if it fails. In check mode its client sends every write as a dry run."""
    client, params, vaulted = None, with_sent_kubeconfig(module.params), VaultedManifest(module.params)
    for secret in kubeconfig_secrets(params["kubeconfig"]):
        module.keep_secret(secret)
    try:
        check_request_options(params)
        client = Client(params, dry_run=check_mode)
        careful = _Careful(module, params, vaulted)
        with progress_shown_by(careful.show_progress):
            result = vaulted.hidden_in(dict(task.function(careful, client)))
    except (InvalidError, MusterError, ModuleNotFoundError) as error:
        result = vaulted.hidden_in(_failure(error, client))
        result |= {"failed": True, "msg": printable_lines(result["msg"])}
        if client and client.lost_a_reply:
            result["changed"] = True
    return {key: value for key, value in result.items() if key != "diff" or module.wants_diff}


def _failure(error: Exception, client: Client | None) -> Json:
    if isinstance(error, ModuleNotFoundError):
        return {"msg": missing_required_lib(_PACKAGES.get(error.name or "", error.name))}
    message = f"{error}. {hint}" if client and (hint := hint_at_namespace(client, error)) else str(error)
    return (error.result if isinstance(error, MusterError) else {}) | {"msg": message}


@contextmanager
def reporting(report: Callable[[], Mapping[str, object]]) -> Iterator[None]:
    """If the block fails, the task still returns what `report` says has been done so far."""
    try:
        yield
    except MusterError as error:
        error.result = {**report(), **error.result}
        raise


def check_request_options(params: Mapping[str, object]) -> None:
    require_range(params, "request_timeout", 1, 3600)
    require_range(params, "request_retries", 0, 100)


def require_range(params: Mapping[str, object], option: str, lowest: int, highest: int) -> None:
    if isinstance(value := params[option], int) and not lowest <= value <= highest:
        raise InvalidError(option, f"must be from {lowest} to {highest}, not {value}")


def require_not_empty(params: Mapping[str, object], *options: str) -> None:
    """An empty filter is usually an unset variable, and would select everything or nothing."""
    for option in options:
        if params[option] in ("", []):
            raise InvalidError(option, "is empty; give a value, or leave the option out")
