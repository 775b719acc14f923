"""Private. Runs a task as an Ansible module: checks its options, connects, and turns errors into messages."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn, Protocol, TypeVar

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._kube.client import Client
from .._rules.errors import InvalidError, MusterError
from .._rules.kube.printable import printable_lines
from .connection_options import CONNECTION_OPTIONS

_KUBECONFIG_SECRETS = frozenset(
    {"token", "password", "client-key-data", "client-secret", "id-token", "refresh-token", "access-token"}
)
_PACKAGES = {"yaml": "kubernetes", "urllib3": "kubernetes", "socks": "PySocks"}

_Options_co = TypeVar("_Options_co", covariant=True)


class Module(Protocol[_Options_co]):
    """The part of an AnsibleModule that a task uses. In check mode, the task's client has `dry_run` set."""

    @property
    def params(self) -> _Options_co: ...

    def warn(self, warning: str, /) -> None: ...


class _Module(AnsibleModule):
    """Hides the secrets in an inline kubeconfig.

    `no_log` on the whole option would blank each of its words, such as "default", in every result.
    """

    def log(self, *args: object, **kwargs: object) -> None:
        self.hide_secrets()
        super().log(*args, **kwargs)  # type: ignore[no-untyped-call]

    def fail_json(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.hide_secrets()
        super().fail_json(*args, **kwargs)

    def warn(self, warning: str, **options: Any) -> None:
        # Ansible prints a warning as it is, and a warning may quote the cluster.
        super().warn(printable_lines(warning), **options)

    def hide_secrets(self) -> None:
        self.no_log_values.update(_secrets(getattr(self, "params", {}).get("kubeconfig")))


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _secrets(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _KUBECONFIG_SECRETS and item:
                yield str(item)
            yield from _secrets(item)


def run_module(
    action: Callable[[AnsibleModule, Client], Mapping[str, object]],
    argument_spec: Mapping[str, object],
    **constraints: object,
) -> NoReturn:
    """Exits with what `action` returns. In check mode its client sends every write as a dry run."""
    options = {**CONNECTION_OPTIONS, **argument_spec}
    module = _Module(options, supports_check_mode=True, **constraints)  # type: ignore[no-untyped-call]
    module.hide_secrets()
    client = None
    try:
        check_request_options(module.params)
        client = Client(module.params, dry_run=module.check_mode)
        result = action(module, client)
    except InvalidError as error:
        failure: dict[str, object] = {"msg": printable_lines(str(error))}
    except MusterError as error:
        failure = error.result | {"msg": printable_lines(str(error))}
    except ModuleNotFoundError as error:
        failure = {"msg": missing_required_lib(_PACKAGES.get(error.name or "", error.name))}
    else:
        module.exit_json(**_without_unwanted_diff(module, result))
    if client and client.lost_a_reply:
        failure["changed"] = True
    module.fail_json(**_without_unwanted_diff(module, failure))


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


def _without_unwanted_diff(module: AnsibleModule, result: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in result.items() if key != "diff" or module._diff}
