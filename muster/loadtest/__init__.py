"""The load-test harness behind `muster loadtest` and the locustfiles.

A run asks for servers (`calls/`) while it records what the cluster stores (`recording/`). Afterwards it compares the
two (`audit/`) and writes the result (`reports/`). `running/` leads a run through these steps, and `locust_hooks.py`
connects it to Locust, whose page `web/` extends.

Only the names in `__all__` are public. They are for a studio's own locustfile.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["AuditedCall", "attach_audit", "audited_call"]

if TYPE_CHECKING:
    from muster.loadtest.own_load import AuditedCall, attach_audit, audited_call
else:

    def __getattr__(name: str) -> object:
        # They import Locust, which patches the standard library. Whoever only reads a report must be spared that.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.own_load"), name)
