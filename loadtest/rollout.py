"""Calls go on while the fleet's servers are replaced. The run ends once no idle old one is left.

muster loadtest rollout --fleet arena --headless --rate 10 --run-time 10m
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["rollout"]
