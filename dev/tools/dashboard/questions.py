"""The dashboard's rows: one for each question, with the panels and queries that answer it.

Two controllers may both report for a moment, so a gauge's series are merged with `max` before they are summed.
Counters belong to one process each, so their rates are summed.
"""

from collections.abc import Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import Ending
from tools.dashboard.panels import Panel, Steps, bars, chart, coloured, figure, timeline, words

_CHOSEN = 'namespace=~"$namespace", fleet_name=~"$fleet"'
_FLEET = "{{namespace}}/{{fleet_name}}"
_RECENTLY = "5m"
_STEP = "$__rate_interval"

_NEUTRAL: Steps = {None: "blue"}
_ANY_IS_BAD: Steps = {None: "green", 1: "red"}
_ANY_IS_ODD: Steps = {None: "green", 1: "orange"}
_FULLNESS: Steps = {None: "green", 0.75: "orange", 0.9: "red"}

_ENDING_COLOURS = {
    Ending.SHUTDOWN.value: "green",
    Ending.REUSED.value: "blue",
    Ending.CRASHED.value: "red",
    Ending.OUT_OF_MEMORY.value: "dark-red",
    Ending.HEALTH_CHECK_FAILED.value: "orange",
    Ending.NODE_LOST.value: "dark-purple",
    Ending.EVICTED.value: "light-purple",
    Ending.POD_DELETED.value: "yellow",
    Ending.SERVER_DELETED.value: "dark-yellow",
    Ending.FORCED.value: "super-light-red",
    Ending.UNCLAIMED.value: "super-light-blue",
    Ending.EMPTY.value: "super-light-green",
    Ending.TIME_LIMIT.value: "dark-orange",
    Ending.OTHER.value: "gray",
}


def _or_zero(query: str, component: str = "controller") -> str:
    """No series means 0 only while the service has a leader that reports. Otherwise the answer is unknown."""
    return f'{query} or on () 0 * max(muster_leader{{component="{component}"}} == 1)'


def _per_fleet(metric: str, *matchers: str, by: str = "") -> str:
    labels = ", ".join(filter(None, ["namespace, fleet_name", by]))
    return f"max by ({labels}) ({metric}{{{', '.join([_CHOSEN, *matchers])}}})"


def _with_fleet_name(metric: str, kind: str) -> str:
    """The series of a Fleet itself have its name in the label `name`."""
    series = f'{metric}{{namespace=~"$namespace", name=~"$fleet", type="{kind}"}}'
    return f'label_replace({series}, "fleet_name", "$1", "name", "(.+)")'


def _quantile(share: float, histogram: str, window: str) -> str:
    # The comparison drops the NaN of a time without observations.
    return f"histogram_quantile({share}, sum by (le) (rate({histogram}[{window}]))) >= 0"


def _quantiles(histogram: str) -> dict[str, str]:
    return {f"p{share * 100:.0f}": _quantile(share, histogram, _STEP) for share in (0.5, 0.9, 0.99)}


def _supply() -> list[Panel]:
    allocatable = _per_fleet("muster_gameservers_allocatable")
    wanted = _with_fleet_name("agones_fleets_replicas_count", "desired")
    requests = f"muster_allocation_requests_total{{{_CHOSEN}}}"
    refused = f'muster_allocation_requests_total{{{_CHOSEN}, status!="Allocated"}}'
    autoscaled = _per_fleet("agones_fleet_autoscalers_desired_replicas_count")
    most = _per_fleet("agones_fleet_autoscalers_buffer_limits", 'type="max"')
    return [
        figure(
            "Servers to hand out",
            "Ready servers that a caller could be given now. Those on a node that is failing or leaving do not count.",
            _or_zero(f"sum({allocatable})"),
            {None: "red", 1: "green"},
        ),
        figure(
            "Fleets with none",
            "Fleets that have no server for a new match, unless they are scaled to 0.",
            _or_zero(f"count({allocatable} == 0 and on (namespace, fleet_name) {wanted} > 0)"),
            _ANY_IS_BAD,
        ),
        figure(
            "Requests that got no server",
            "The share of the last 5 minutes' requests. The alert AllocationsAreRefused fires above 5%.",
            _or_zero(f"sum(rate({refused}[{_RECENTLY}])) / (sum(rate({requests}[{_RECENTLY}])) > 0)", "allocator"),
            {None: "green", 0.01: "orange", 0.05: "red"},
            "percentunit",
        ),
        figure(
            "Control plane",
            "Whether both the controller and the allocator have a leader that Prometheus reaches.",
            'count(max by (component) (muster_leader{component=~"controller|allocator"}) == 1) or vector(0)',
            {None: "red", 2: "green"},
        ).mappings([words({0: ("No leaders", "red"), 1: ("One leader is missing", "red"), 2: ("Running", "green")})]),
        chart(
            "Servers to hand out, by fleet",
            "A line that touches 0 means that the fleet's buffer is too small for its demand.",
            {_FLEET: allocatable},
        ).decimals(0),
        chart(
            "Requests, by result",
            "UnAllocated: no server matched. Contention: other writers kept winning. error: the request failed.",
            {"{{status}}": f"sum by (status) (rate({requests}[{_STEP}]))"},
            "reqps",
            stacked=True,
            colours={"Allocated": "green", "UnAllocated": "red", "Contention": "orange", "error": "purple"},
        ),
        chart(
            "Autoscalers' use of maxReplicas",
            "For Buffer and Rate policies. At 100% the fleet cannot grow any more.",
            {_FLEET: f"{autoscaled} / {most}"},
            "percentunit",
        )
        .max(1)
        .no_value("No Buffer or Rate autoscaler"),
    ]


def _waits() -> list[Panel]:
    waits = f"muster_allocation_wait_seconds_bucket{{{_CHOSEN}}}"
    startups = f"muster_gameserver_startup_seconds_bucket{{{_CHOSEN}}}"
    writes = 'agones_k8s_client_http_request_duration_seconds_bucket{verb="PATCH", endpoint=~".*/gameservers/.*"}'
    starting = _per_fleet("muster_gameservers_by_build", 'phase="starting"', by="build")
    slow: Steps = {None: "green", 0.25: "orange", 1: "red"}
    return [
        figure(
            "Typical wait",
            "The median time of the last 5 minutes' requests that got a server, measured in the allocator.",
            _quantile(0.5, waits, _RECENTLY),
            slow,
            "s",
        ).no_value("No allocations"),
        figure(
            "Slowest 1%",
            "One in a hundred of those requests took longer than this.",
            _quantile(0.99, waits, _RECENTLY),
            slow,
            "s",
        ).no_value("No allocations"),
        figure(
            "Typical start of a server",
            "The median of the last 5 minutes, from creation to Ready. Players wait this long if a fleet runs out.",
            _quantile(0.5, startups, _RECENTLY),
            {None: "green", 60: "orange", 120: "red"},
            "s",
        ).no_value("No starts"),
        figure(
            "Servers starting",
            "Servers of fleets that are on their way to Ready.",
            _or_zero(f"sum({starting})"),
            _NEUTRAL,
        ),
        chart(
            "Wait for a server",
            "The time of requests that got a server. Allocations that the module writes directly are not included.",
            _quantiles(waits),
            "s",
        ).no_value("No allocations"),
        chart(
            "Time to start a server",
            "From its creation until it was first Ready. This includes scheduling and pulling the image.",
            _quantiles(startups),
            "s",
        ).no_value("No starts"),
        chart(
            "Time to write a server",
            "An allocation is one such write. If waits rise with this, the API server is the cause. Covers all fleets.",
            _quantiles(writes),
            "s",
        ).no_value("No writes"),
    ]


def _rollouts() -> list[Panel]:
    def servers(*matchers: str) -> str:
        return _per_fleet("muster_gameservers_by_build", *matchers, by="build, phase")

    older, older_matches = servers('build="older"'), servers('build="older"', 'phase="in_use"')
    failures = f'agones_gameservers_total{{{_CHOSEN}, type=~"Unhealthy|Error"}}'
    idle_older = f"""sum by (namespace, fleet_name) ({servers('build="older"', 'phase!="in_use"')})"""
    all_older = f"sum by (namespace, fleet_name) ({older})"
    condition = _with_fleet_name("muster_fleet_condition", "Stalled")
    stalled = f"max by (namespace, fleet_name) ({condition})"
    return [
        figure(
            "Fleets that are stalled",
            "Their servers are refused, fail to start or take too long. The Fleet's condition Stalled says why.",
            _or_zero(f"sum({stalled})"),
            _ANY_IS_BAD,
        ),
        figure(
            "Fleets that are rolling out",
            "They still have idle servers of an older build.",
            _or_zero(f"count({idle_older} > 0)"),
            _NEUTRAL,
        ),
        figure(
            "Servers of older builds",
            "A rollout replaces the idle ones, and leaves the others until their matches end.",
            _or_zero(f"sum({older})"),
            _NEUTRAL,
        ),
        figure(
            "Of those, in use",
            "Allocated and Reserved servers of older builds. Once only these are left, the rollout is complete.",
            _or_zero(f"sum({older_matches})"),
            _NEUTRAL,
        ),
        timeline(
            "State of each fleet",
            "A rollout replaces the idle servers first. The matches of the older build then run to their end.",
            _FLEET,
            f"3 * ({stalled} == 1) or 2 * sgn({idle_older} > 0) or sgn({all_older})",
            words(
                {
                    0: ("Steady", "green"),
                    1: ("Older matches", "purple"),
                    2: ("Rolling out", "blue"),
                    3: ("Stalled", "red"),
                }
            ),
        ).no_value("No fleets"),
        chart(
            "Servers, by build",
            "In a healthy rollout, Ready servers of the newest build take the place of the older ones.",
            {"{{build}} {{phase}}": f"sum by (build, phase) ({servers()})"},
            stacked=True,
            colours={
                "newest ready": "green",
                "newest in_use": "blue",
                "newest starting": "yellow",
                "newest broken": "red",
                "older ready": "super-light-green",
                "older in_use": "super-light-blue",
                "older starting": "super-light-yellow",
                "older broken": "super-light-red",
            },
        ).decimals(0),
        chart(
            "Servers that fail, per minute",
            "Servers that turn Unhealthy or Error. A rise that begins with a rollout points at the new build.",
            {_FLEET: f"60 * sum by (namespace, fleet_name) (rate({failures}[{_STEP}]))"},
        ),
    ]


def _endings() -> list[Panel]:
    ended = f"muster_matches_ended_total{{{_CHOSEN}}}"
    harmless = "|".join((Ending.SHUTDOWN, Ending.REUSED, Ending.UNCLAIMED, Ending.EMPTY))
    cut_short = f'muster_matches_ended_total{{{_CHOSEN}, reason!~"{harmless}"}}'
    running = _per_fleet("agones_gameservers_count", 'type="Allocated"')
    all_ended, all_cut_short = (f"sum(increase({each}[$__range]))" for each in (ended, cut_short))
    return [
        figure("Matches running", "Allocated servers.", _or_zero(f"sum({running})"), _NEUTRAL),
        figure("Matches ended", "In the chosen time range.", _or_zero(f"round({all_ended})"), _NEUTRAL),
        figure(
            "Matches cut short",
            "Those that the game did not end itself, by shutting down or by turning Ready again.",
            _or_zero(f"round({all_cut_short})"),
            _ANY_IS_ODD,
        ),
        figure(
            "Share cut short",
            "Of the matches that ended in the chosen time range.",
            _or_zero(f"{all_cut_short} / ({all_ended} > 0)"),
            {None: "green", 0.001: "orange", 0.01: "red"},
            "percentunit",
        ),
        coloured(
            bars(
                "Ended matches, by reason",
                "In the chosen time range. Muster's reference of metrics explains each reason.",
                "{{reason}}",
                f"sort_desc(round(sum by (reason) (increase({ended}[$__range]))))",
                _NEUTRAL,
            ),
            _ENDING_COLOURS,
        ),
        chart(
            "Matches that end, per minute",
            "Every reason but shutdown, reused, unclaimed and empty cuts a match short.",
            {"{{reason}}": f"60 * sum by (reason) (rate({ended}[{_STEP}]))"},
            stacked=True,
            colours=_ENDING_COLOURS,
        ),
        chart(
            "Matches cut short, per minute",
            "The same without the game's own endings, which would hide a few losses.",
            {"{{reason}}": f"60 * sum by (reason) (rate({cut_short}[{_STEP}]))"},
            stacked=True,
            colours=_ENDING_COLOURS,
        ),
    ]


def _nodes() -> list[Panel]:
    is_open = "max by (node) (muster_node_open)"
    requested, allocatable = (
        f"(max by (node, resource) (muster_node_{each}) and on (node) {is_open} == 1)"
        for each in ("requested", "allocatable")
    )
    fullness = f"sum by (resource) {requested} / (sum by (resource) {allocatable} > 0)"
    matches, pods = "max by (node) (muster_node_matches)", 'max by (node) (muster_node_requested{resource="pods"})'
    scope = "It covers all fleets. Only game Pods count, so DaemonSets and other Pods make a node fuller than this."
    return [
        figure(
            "Room taken",
            f"What games request of the open nodes' CPU, memory or Pods, whichever is fullest. {scope}",
            f"max({fullness})",
            _FULLNESS,
            "percentunit",
        ),
        figure(
            "Servers that fit on no node",
            "Kubernetes cannot schedule their Pods. Add nodes, or check the node autoscaler.",
            _or_zero(f"sum({_per_fleet('muster_gameservers_unschedulable')})"),
            _ANY_IS_BAD,
        ),
        figure(
            "Open nodes",
            "Nodes that are Ready, and are not cordoned, drained or being removed.",
            _or_zero(f"sum({is_open})"),
            {None: "red", 1: "green"},
        ),
        figure(
            "Matches on closed nodes",
            "Matches of all fleets on the other nodes. A drain waits for them, and a failed node may lose them.",
            _or_zero(f"sum({matches} and {is_open} == 0)"),
            _ANY_IS_ODD,
        ),
        chart(
            "Room taken, by resource",
            f"What games request, as a share of what the open nodes have, in all node pools together. {scope}",
            {"{{resource}}": fullness},
            "percentunit",
        ).axis_soft_max(1),
        bars(
            "Fullest nodes",
            f"The ten fullest open nodes, each by its fullest resource. Packed fleets fill nodes on purpose. {scope}",
            "{{node}}",
            f"sort_desc(topk(10, max by (node) ({requested} / ({allocatable} > 0))))",
            _FULLNESS,
            "percentunit",
        ).max(1),
        chart(
            "Nodes, by use",
            "A node with a match cannot be removed without ending it. It covers all fleets.",
            {
                "with matches": _or_zero(f"count({is_open} == 1 and {matches} > 0)"),
                "only idle servers": _or_zero(f"count({is_open} == 1 and {matches} == 0 and {pods} > 0)"),
                "empty": _or_zero(f"count({is_open} == 1 and {matches} == 0 and {pods} == 0)"),
                "closed": _or_zero(f"count({is_open} == 0)"),
            },
            stacked=True,
            colours={"with matches": "blue", "only idle servers": "green", "empty": "gray", "closed": "orange"},
        ).decimals(0),
    ]


QUESTIONS: dict[str, Callable[[], list[Panel]]] = {
    "Can players get a server now?": _supply,
    "How long do they wait?": _waits,
    "Is a rollout healthy?": _rollouts,
    "Why do matches end?": _endings,
    "How full are the nodes?": _nodes,
}
