"""The sidecars' account, which the operator's games use too."""

from __future__ import annotations

import json
from contextlib import suppress

from .. import names
from ..kube.objects import annotations_of, dig
from ..kube.patches import merged
from ..kube.shapes import Fleet, Object, Unstructured


def pull_secrets_of(obj: object) -> list[str]:
    """The names in an account or a Pod spec."""
    return [each["name"] for each in dig(obj, "imagePullSecrets") or () if each.get("name")]


def with_others_pull_secrets(account: Unstructured, stored: Object | None) -> Unstructured:
    """An apply replaces the whole list. So it repeats the entries of others, and notes which are its own."""
    ours, earlier = pull_secrets_of(account), _noted_pull_secrets(stored)
    others = [name for name in pull_secrets_of(stored) if name not in earlier]
    if noted := [name for name in ours if name not in others]:
        account = merged(account, {"metadata": {"annotations": {names.PULL_SECRETS_ANNOTATION: json.dumps(noted)}}})
    kept = [name for name in pull_secrets_of(stored) if name in others or name in ours]
    entries = [{"name": name} for name in dict.fromkeys(kept + ours)]
    return merged(account, {"imagePullSecrets": entries or None})


def containers_that_lose_the_token(fleet: Fleet) -> list[str]:
    """Agones hides the token only from the game, and only if the template names no account."""
    spec = dig(fleet, "spec", "template", "spec")
    pod = dig(spec, "template", "spec") or {}
    account = pod.get("serviceAccountName") or pod.get("serviceAccount")
    if account not in (None, "", names.SDK_SERVICE_ACCOUNT) or not pod.get("containers"):
        return []
    game = None if account else spec.get("container") or pod["containers"][0]["name"]
    return [each["name"] for each in (*(pod.get("initContainers") or ()), *pod["containers"]) if each["name"] != game]


def _noted_pull_secrets(stored: Object | None) -> list[str]:
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        return list(json.loads(annotations_of(stored)[names.PULL_SECRETS_ANNOTATION])) if stored else []
    return []
