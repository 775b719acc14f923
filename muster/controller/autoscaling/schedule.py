"""Whether a Schedule policy applies at a given moment."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import durationpy
from cronsim import CronSim, CronSimError

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import PolicyError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import ActivePeriod, SchedulePolicy
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import parse_timestamp

# A period begins this long before its cron time, so that the servers are Ready by then.
LEAD_SECONDS = 90

_NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_EVERY = "@every "


def is_active(schedule: SchedulePolicy, now: float) -> bool:
    start, end = (parse_timestamp((dig(schedule, "between", edge) or "").upper()) for edge in ("start", "end"))
    # Go clients may spell an unset time as the year 1.
    if (start is not None and now < start) or (end is not None and 0 < end < now):
        return False
    period = schedule.get("activePeriod") or {}
    if not period.get("startCron") or not period.get("duration"):
        return True
    fired = _last_firing(period, now + LEAD_SECONDS)
    return fired is not None and now <= fired + _seconds(period["duration"], "duration")


def _last_firing(period: ActivePeriod, until: float) -> float | None:
    cron = period["startCron"]
    if cron.startswith(_EVERY):
        # Counting from 1970 gives every controller the same times.
        return until - until % max(1, int(_seconds(cron.removeprefix(_EVERY), "startCron")))
    try:
        # The search leaves out the second at which it starts.
        moment = datetime.fromtimestamp(int(until) + 1, ZoneInfo(period.get("timezone") or "UTC"))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise _invalid("timezone", f"{period['timezone']!r} is not an IANA time zone") from None
    try:
        fired = next(CronSim(_NAMED.get(cron, cron).replace("?", "*"), moment, reverse=True), None)
    except CronSimError as error:
        raise _invalid("startCron", f"{cron!r} names no time: {error}") from None
    return fired.timestamp() if fired else None


def _seconds(duration: str, field: str) -> float:
    try:
        seconds: float = durationpy.from_str(duration).total_seconds()
    except durationpy.DurationError:
        raise _invalid(field, f"write {duration!r} like 2h45m") from None
    return seconds


def _invalid(field: str, problem: str) -> PolicyError:
    return PolicyError("InvalidSchedule", f"schedule.activePeriod.{field}: {problem}")
