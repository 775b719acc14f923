"""`muster why`."""

import json
import sys
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.matches import Account
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_name, check_namespace
from ansible_collections.muster.agones.plugins.module_utils._tasks.matches.accounts import accounts
from muster.service.flags import run_command

_NOTHING = (
    "no running match and no recent abnormal end has that request id or server. If the game ended the match itself, or "
    "the cluster has dropped the Event, search the controller's log."
)
_DETAILS = ("request_id", "fleet", "build", "image", "node", "started", "claimed", "ended", "reason", "author")


def _find(client: Client, namespace: str | None, subject: str) -> list[Account]:
    found = accounts(client, namespace, request_id=subject)
    with suppress(InvalidError):  # An id need not be a valid name.
        found += [each for each in accounts(client, namespace, name=check_name(subject)) if each not in found]
    return found


def _lines(account: Account) -> list[str]:
    verb = "has lasted" if account["state"] == "running" else "ended after"
    title = (
        f"The match on {account['namespace']}/{account['server']} {verb} {account['seconds']} s: {account['message']}."
    )
    details = {key.replace("_", " "): account.get(key) for key in _DETAILS}
    return [title, *(f"  {key:<12}{value}" for key, value in details.items() if value is not None)]


def why(
    subject: Annotated[str, Argument(metavar="ID-OR-SERVER", help="A request id, or a server's name.")],
    namespace: Annotated[str | None, Option("--namespace", "-n", help="By default, all.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the matches as a JSON list.")] = False,
    kubeconfig: Annotated[str | None, Option(help="By default as for kubectl.")] = None,
    context: Annotated[str | None, Option(help="By default the current one.")] = None,
) -> None:
    """Say whether a match still runs, or why it ended. The exit code is 1 if none is known."""
    try:
        if not subject:
            raise InvalidError("ID-OR-SERVER", "is empty")
        client = Client({"kubeconfig": kubeconfig, "context": context, "request_retries": 1})
        found = _find(client, None if namespace is None else check_namespace(namespace), subject)
    except (InvalidError, MusterError) as error:
        sys.exit(printable(f"muster why: {error}"))
    if as_json:
        print(json.dumps(found))
    elif found:
        print("\n\n".join("\n".join(map(printable, _lines(each))) for each in found))
    if not found:
        sys.exit(f"muster why: {_NOTHING}")


def main(arguments: list[str]) -> None:
    run_command("why", why, arguments)
