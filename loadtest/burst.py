"""A number of calls are all due at one instant. The run ends with the last answer.

muster loadtest burst --fleet arena --headless --calls 1000
"""

from muster.loadtest.locust_hooks import AuditedUser
from muster.loadtest.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["burst"]
