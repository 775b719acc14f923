"""Calls go on while the fleet's servers are replaced. The run ends once no idle old one is left.

muster loadtest rollout --fleet arena --headless --rate 10 --run-time 10m
"""

from loadtest.harness.hooks import AuditedUser
from loadtest.harness.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["rollout"]
