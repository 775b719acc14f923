"""Why a call failed, as both transports report it."""

from grpclib.const import Status
from grpclib.exceptions import GRPCError

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.changes import RefusedError

MAX_REQUEST_BYTES = 1024 * 1024


def status_of(error: InvalidError) -> GRPCError:
    # Agones answers every refusal with UNKNOWN, and games tell them apart by the message's first words.
    return GRPCError(Status.UNKNOWN if isinstance(error, RefusedError) else Status.INVALID_ARGUMENT, str(error))
