# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private. A lookup that runs the task of an `_info` module on the controller."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import chdir
from dataclasses import dataclass
from typing import Any, ClassVar

from ansible.errors import AnsibleLookupError
from ansible.module_utils.basic import missing_required_lib
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display
from ansible.utils.vars import transform_to_native_types

from ..module_utils._kube.client import Client
from ..module_utils._kube.missing import find_missing
from ..module_utils._rules.errors import InvalidError, MusterError
from ..module_utils._rules.kube.objects import Json
from ..module_utils._rules.kube.printable import printable_lines
from ..module_utils._rules.kube.resources import Resource
from ..module_utils._rules.kube.shapes import Object
from ..module_utils._rules.manifests.schema import did_you_mean, text
from ..module_utils._tasks.runner import Task, check_request_options
from ..module_utils._tasks.secrecy import kubeconfig_secrets
from ..module_utils._tasks.selection import namespace_from
from ._controller_files import kubeconfig_for_plugin

# Names are the lookup's terms, and Jinja does the work of a query.
_ONLY_FOR_MODULES = ("name", "query", "controller_files")


@dataclass(frozen=True)
class _Caller:
    params: Json
    may_warn: bool
    wants_diff: bool = False

    def warn(self, warning: str) -> None:
        if self.may_warn:
            Display().warning(printable_lines(warning))

    def show_progress(self, text: str) -> None:
        """Reading takes no time worth showing."""

    def keep_secret(self, value: str) -> None:
        """Reading learns no secret."""


class InfoLookup(LookupBase):
    """Its results are plain values, and Ansible renders only text that is marked as trusted."""

    _loader: DataLoader
    task: ClassVar[Task]
    resource: ClassVar[Resource[Object]]

    def run(self, terms: Iterable[object], variables: Any = None, **options: object) -> list[Object]:
        secrets: set[str] = set()
        try:
            names = [text(term, "name") for term in transform_to_native_types(list(terms), redact=False)]
            params = self._checked(transform_to_native_types(options, redact=False), secrets)
            folders = (variables or {}).get("ansible_search_path") or []
            # A module runs in its playbook's folder, so relative paths mean the same here.
            with chdir(self._loader.get_basedir()):
                params["kubeconfig"] = kubeconfig_for_plugin(params["kubeconfig"], self._loader, folders)
                secrets.update(kubeconfig_secrets(params["kubeconfig"]))
                client = Client(params)
            if not names:
                return self._read(client, params, None)
            return [obj for name in names for obj in self._read(client, params, name)]
        except (InvalidError, MusterError) as error:
            raise AnsibleLookupError(printable_lines(remove_values(str(error), secrets))) from None
        except ModuleNotFoundError:
            raise AnsibleLookupError(missing_required_lib("kubernetes")) from None

    def _checked(self, options: Json, secrets: set[str]) -> Json:
        spec = {name: option for name, option in self.task.argument_spec.items() if name not in _ONLY_FOR_MODULES}
        known = [*spec, *(alias for option in spec.values() for alias in option.get("aliases", ()))]
        for name in sorted(options.keys() - set(known)):
            advice = "give names as terms, before the options" if name == "name" else did_you_mean(name, known)
            raise InvalidError(name, f"unknown option; {advice}")
        checked = ArgumentSpecValidator(spec).validate(options)
        secrets.update(checked._no_log_values)
        if checked.error_messages:
            raise InvalidError("", "; ".join(checked.error_messages))
        params: Json = checked.validated_parameters
        check_request_options(params)
        return params

    def _read(self, client: Client, params: Json, name: str | None) -> list[Object]:
        caller = _Caller(params | {"name": name, "query": None}, may_warn=name is None)
        found: Any = self.task.function(caller, client)[self.resource.plural]
        if name is not None and not found:
            namespace = None if params["all_namespaces"] else namespace_from(params, client)
            missing = find_missing(client, self.resource, namespace, name)
            raise MusterError(str(missing or f"No {self.resource.kind} named {name} meets the filters."))
        return list(found)
