"""What a studio's own locustfile imports, by way of `muster.loadtest`."""

from contextlib import AbstractContextManager

from locust.exception import StopUser

from muster.loadtest import locust_hooks
from muster.loadtest.calls.audited_call import AuditedCall

__all__ = ["AuditedCall", "attach_audit", "audited_call"]


def attach_audit() -> None:
    """Audit every run of this locustfile, and add the audit's options to Locust's. Call it at the top of the file."""
    locust_hooks.audit_the_locustfile()


def audited_call() -> AbstractContextManager[AuditedCall]:
    """Put one request for a server in this block, and tell the audit there what came of it.

    If no audit is recording, as when the run is ending, it stops the Locust user instead.
    """
    if not (calls := locust_hooks.own_calls()):
        raise StopUser
    return calls.call()
