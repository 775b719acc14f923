"""Calls arrive at a fixed rate, however slow the answers, and each is timed from when it was due.

muster loadtest steady --fleet arena --headless --rate 50 --run-time 1m
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["steady"]
