"""Matches end while calls go on: some servers turn Ready again, and the rest shut down.

muster loadtest churn --fleet arena --headless --rate 20 --hold-seconds 5 --run-time 1m
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["churn"]
