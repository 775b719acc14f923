"""Makes no calls. The audit watches the fleet while a program of yours makes the load.

muster loadtest watch --fleet arena --headless --command ./matchmaker
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Watcher(AuditedUser):
    scenario = SCENARIOS["watch"]
