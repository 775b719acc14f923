"""Each user allocates from one fleet, call after call.

muster loadtest allocate --fleet arena --headless --users 50 --spawn-rate 50 --run-time 30s
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["allocate"]
