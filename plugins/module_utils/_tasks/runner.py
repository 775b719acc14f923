"""Private. The connection options, and the frame that every module runs in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._kube.client import Client
from .._kube.errors import ModuleError
from .._rules.errors import InvalidError
from .._rules.kube.objects import Json
from .connection_options import CONNECTION_OPTIONS

_KUBECONFIG_SECRETS = frozenset(
    {"token", "password", "client-key-data", "client-secret", "id-token", "refresh-token", "access-token"}
)
_PACKAGES = {"yaml": "kubernetes", "urllib3": "kubernetes", "socks": "PySocks"}


class _Module(AnsibleModule):
    """Hides the secrets in an inline kubeconfig. `no_log` would also blank each word, such as "default", in results."""

    def log(self, *args: Any, **kwargs: Any) -> None:
        self.hide_secrets()
        super().log(*args, **kwargs)  # type: ignore[no-untyped-call]

    def fail_json(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.hide_secrets()
        super().fail_json(*args, **kwargs)

    def hide_secrets(self) -> None:
        self.no_log_values.update(_secrets(getattr(self, "params", {}).get("kubeconfig")))


def _secrets(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _secrets(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _KUBECONFIG_SECRETS and item:
                yield str(item)
            yield from _secrets(item)


def run_module(action: Callable[[AnsibleModule, Client], Json], argument_spec: Json, **constraints: Any) -> NoReturn:
    """Exits with what `action` returns. In check mode its client sends every write as a dry run."""
    options = CONNECTION_OPTIONS | argument_spec
    module = _Module(options, supports_check_mode=True, **constraints)  # type: ignore[no-untyped-call]
    module.hide_secrets()
    try:
        check_request_options(module.params)
        result = action(module, Client(module.params, dry_run=module.check_mode))
    except InvalidError as error:
        failure: Json = {"msg": str(error)}
    except ModuleError as error:
        failure = error.result | {"msg": str(error)}
    except ModuleNotFoundError as error:
        failure = {"msg": missing_required_lib(_PACKAGES.get(error.name or "", error.name))}
    else:
        module.exit_json(**_without_unwanted_diff(module, result))
    module.fail_json(**_without_unwanted_diff(module, failure))


@contextmanager
def reporting(report: Callable[[], Json]) -> Iterator[None]:
    """A failure inside still returns what `report` says has been done."""
    try:
        yield
    except ModuleError as error:
        error.result = report() | error.result
        raise


def check_request_options(params: Json) -> None:
    require_range(params, "request_timeout", 1, 3600)
    require_range(params, "request_retries", 0, 100)


def require_range(params: Json, option: str, lowest: int, highest: int) -> None:
    if params[option] is not None and not lowest <= params[option] <= highest:
        raise InvalidError(option, f"must be from {lowest} to {highest}, not {params[option]}")


def _without_unwanted_diff(module: AnsibleModule, result: Json) -> Json:
    return {key: value for key, value in result.items() if key != "diff" or module._diff}
