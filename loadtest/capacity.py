"""Finds the highest rate that the cluster sustains within the thresholds, and says what ran out first.

muster loadtest capacity --fleet arena --headless --max-p99-ms 250 --max-refused-percent 1
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["capacity"]
