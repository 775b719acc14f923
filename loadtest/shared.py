"""Each call takes one seat, on an Allocated server if any has room and otherwise on a Ready one.

muster loadtest shared --fleet arena --headless --seats players --rate 50 --run-time 30s
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["shared"]
