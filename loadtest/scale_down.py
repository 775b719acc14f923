"""Calls go on while the fleet is scaled down. The run ends once it has shrunk.

muster loadtest scale_down --fleet arena --headless --rate 10 --scale-to 0 --run-time 5m
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["scale_down"]
