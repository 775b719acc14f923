"""What the API server says when it refuses an object."""

import re

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError

# The API server adds this cause, which has no field, when a wrong type keeps it from running a schema's rules.
_NOT_CHECKED = "some validation rules were not checked"


def refusal(write, *arguments, **options):
    with pytest.raises(RejectedError) as caught:
        write(*arguments, **options)
    assert caught.value.status == 422, caught.value
    return caught.value


def causes(error):
    """The type of each cause, by its field. Kubernetes writes a key of a map both as .key and as [key]."""
    found = [cause for cause in error.body["details"]["causes"] if _NOT_CHECKED not in cause["message"]]
    return {re.sub(r"\.?\[([^\]0-9][^\]]*)\]", r".\1", cause.get("field", "")): cause.get("reason") for cause in found}


def nested(path, value):
    """An object with `value` at a path such as a.b[0].c."""
    for step in reversed(path.replace("[0]", ".[0]").split(".")):
        value = [value] if step == "[0]" else {step: value}
    return value
