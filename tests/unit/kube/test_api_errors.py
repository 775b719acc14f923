import json
from itertools import permutations

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import api_errors
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    error_for_reply,
    error_for_status,
)


def status(message="no", **fields):
    return json.dumps({"kind": "Status", "message": message, **fields}).encode()


@pytest.mark.parametrize(
    ("code", "content", "kind", "maybe_written"),
    [
        (400, status(), api_errors.RejectedError, False),
        (401, status(), api_errors.ApiError, False),
        (403, status(), api_errors.ForbiddenError, False),
        (404, status(details={"name": "arena"}), api_errors.NotFoundError, False),
        (404, status(details={}), api_errors.NotInstalledError, False),
        (404, b"404 page not found", api_errors.NotInstalledError, False),
        (404, b'{"details": {"name": "arena"}}', api_errors.NotInstalledError, False),
        (409, status(), api_errors.ConflictError, False),
        (410, status(), api_errors.GoneError, False),
        (422, status(), api_errors.RejectedError, False),
        (429, b"Too many requests", api_errors.ThrottledError, False),
        (500, status("failed to create typed patch object"), api_errors.RejectedError, False),
        (500, status(), api_errors.UnavailableError, True),
        (502, b"<html>\xff", api_errors.UnavailableError, True),
    ],
)
def test_what_a_refusal_means(code, content, kind, maybe_written):
    error = error_for_reply(code, content)
    assert (type(error), error.status, error.maybe_written) == (kind, code, maybe_written)


def test_retry_after_is_read_from_the_header_or_the_status():
    assert error_for_reply(429, b"", "7").retry_after == 7
    assert error_for_reply(429, status(details={"retryAfterSeconds": 3})).retry_after == 3
    assert error_for_reply(429, b"", "Wed, 21 Oct 2026 07:28:00 GMT").retry_after == 0


CAUSES = [("spec.a", "Required value"), ("spec.b", "Invalid value: 5"), ("<nil>", "some rules were not checked")]


def test_the_same_causes_give_the_same_message_in_any_order():
    def invalid(causes):
        return {
            "message": f'Fleet "a" is invalid: [{", ".join(map(": ".join, causes))}]',
            "details": {"causes": [{"field": field, "message": message} for field, message in causes]},
        }

    messages = {str(error_for_status(422, invalid(causes))) for causes in permutations(CAUSES)}
    assert messages == {invalid(CAUSES)["message"]}
