"""A number of calls are all due at one instant. The run ends with the last answer.

muster loadtest burst --fleet arena --headless --calls 1000
"""

from loadtest.harness.hooks import AuditedUser
from loadtest.harness.scenarios import SCENARIOS


class Matchmaker(AuditedUser):
    scenario = SCENARIOS["burst"]
