"""Each user allocates from one fleet, call after call, and every reply is audited against the cluster.

locust -f loadtest/allocate.py --fleet arena --headless --users 50 --spawn-rate 50 --run-time 30s
"""

import gevent
from locust import task

from loadtest.harness.evidence import Outcome
from loadtest.harness.hooks import AuditedUser
from loadtest.harness.rest import RestDoor

# Without it, users of an empty fleet would measure only how fast they can be refused.
_BACK_OFF_SECONDS = 0.1


class Matchmaker(AuditedUser):
    _door: RestDoor | None = None

    @task
    def allocate(self) -> None:
        if not (shift := self.shift):
            gevent.sleep(_BACK_OFF_SECONDS)
            return
        self._door = self._door or RestDoor(self, next(shift.hosts), shift.settings)
        served = shift.call(self._door.allocate) is Outcome.ALLOCATED
        gevent.sleep(max(shift.settings.pause, 0 if served else _BACK_OFF_SECONDS))
