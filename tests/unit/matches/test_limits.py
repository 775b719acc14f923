"""The limits on a server's life, from the allocating write to the end."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.aging import plan_aging
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.templates import check_limits
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.deadlines import ending_patch, outlook_of
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.hearing import is_cut_off
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.starting import repeat_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import Ending, ending_of
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from tests.support.fleets import fleet, limits
from tests.support.objects import a_node, patched, rooms, server

T = 1_800_000_000
GAME_CLAIM = "agones.dev/sdk-claimed"


def ready(name="one", **given):
    return server(name, metadata={"annotations": limits(**given)}, counters=rooms(0))


def allocate(stored, now=T, **given):
    return allocated(stored, parse_request({"metadata": {"annotations": limits(**given)}}, "games"), now)


def annotated(stored, annotations):
    return merged(stored, {"metadata": {"annotations": annotations}})


def with_players(stored, count):
    return merged(stored, {"status": {"counters": rooms(count)}})


def noted(stored, now, **options):
    patch = outlook_of(stored, now, **options).bookkeeping
    return patched(stored, patch) if patch else stored


def deadlines(stored, now=T):
    return {each.ending: each.at - T for each in outlook_of(stored, now).deadlines}


def test_a_plain_allocation_stores_nothing_and_one_with_limits_needs_no_second_write():
    assert "muster/match" not in annotations_of(allocate(ready()))
    match = allocate(ready(claim_seconds=30, max_match_seconds=600))
    assert outlook_of(match, T + 1).bookkeeping is None
    assert deadlines(match) == {"unclaimed": 30, "time_limit": 600}
    assert annotations_of(match)["muster/match-deadline"] == timestamp(T + 600)


@pytest.mark.parametrize(
    "claim",
    [
        {"metadata": {"annotations": {GAME_CLAIM: ""}}},
        {"metadata": {"labels": {GAME_CLAIM: "false"}}},
        {"metadata": {"annotations": {"muster/claimed": "true"}}},
        {"status": {"counters": rooms(1)}},
    ],
)
def test_a_claim_holds_for_one_match(claim):
    match = noted(merged(allocate(ready(claim_seconds=30, players="rooms")), claim), T + 1)
    emptied = with_players(match, 0)
    assert deadlines(emptied) == {}
    again = patched(emptied, states.ready_patch(emptied))
    assert deadlines(allocate(again, T + 100)) == {"unclaimed": 130}
    # A game that allocates itself cannot remove a mark, so that is done while its server is Ready.
    assert deadlines(changes.Allocate(T + 100).apply(noted(again, T + 50))) == {"unclaimed": 130}


def test_a_request_s_limits_and_claim_hold_for_its_own_match():
    match = allocate(ready(claim_seconds=30), claim_seconds=0, max_match_seconds=60)
    assert deadlines(match) == {"time_limit": 60}
    following = allocate(patched(match, states.ready_patch(match)), T + 10)
    assert deadlines(following) == {"unclaimed": 40}
    assert "muster/match-deadline" not in annotations_of(following)
    assert deadlines(allocate(ready(claim_seconds=30), claimed="true")) == {}


def test_a_second_caller_gets_the_whole_time_to_arrive_and_does_not_prolong_the_match():
    joined = allocate(allocate(ready(claim_seconds=30, max_match_seconds=600)), T + 20)
    assert deadlines(joined, T + 20) == {"unclaimed": 50, "time_limit": 600}


def test_emptiness_counts_from_the_last_player():
    match = allocate(ready(empty_seconds=60, players="rooms"))
    assert deadlines(match, T + 1000) == {}
    match = noted(with_players(noted(with_players(match, 2), T + 10), 0), T + 20)
    assert deadlines(match, T + 30) == {"empty": 80}
    assert deadlines(with_players(match, 1), T + 30) == {}
    assert deadlines(noted(match, T + 50, player_seen_at=T + 45), T + 50) == {"empty": 105}


def test_a_game_hears_of_a_limit_that_is_set_late_before_it_applies():
    match = noted(annotated(allocate(ready()), limits(max_match_seconds=600)), T + 5000)
    assert deadlines(match, T + 5001) == {"time_limit": 5030}


@pytest.mark.parametrize(
    ("ending", "when_empty", "state"),
    [(Ending.EMPTY, "Ready", "Ready"), (Ending.EMPTY, "Shutdown", "Shutdown"), (Ending.UNCLAIMED, "Ready", "Shutdown")],
)
def test_the_ending_write_names_its_reason_and_the_next_match_does_not_inherit_it(ending, when_empty, state):
    match = allocate(ready(claim_seconds=1, empty_seconds=1, players="rooms", when_empty=when_empty))
    ended = patched(match, ending_patch(match, ending, T + 2))
    assert (states.state_of(ended), ending_of(ended, None, None)) == (state, ending)
    assert states.end_mark(allocate(ended, T + 3)) is None


def test_a_claim_that_repeats_the_last_match_s_still_changes_the_server():
    stale, claim = annotated(ready(), {GAME_CLAIM: "yes"}), changes.SetAnnotation(GAME_CLAIM, "yes")
    assert changes.sdk_patch(stale, changes.with_lasting_claim(stale, claim, T))
    plain_match = allocate(stale)
    assert changes.sdk_patch(plain_match, changes.with_lasting_claim(plain_match, claim, T)) is None


def test_a_game_is_cut_off_while_its_node_or_sidecar_is_down():
    down = {"status": {"initContainerStatuses": [{"name": "agones-gameserver-sidecar", "state": {"waiting": {}}}]}}
    assert not is_cut_off(ready(), {"status": {}}, a_node())
    assert is_cut_off(ready(), down, a_node())
    assert is_cut_off(ready(), {"status": {}}, a_node(ready="Unknown"))


@pytest.mark.parametrize(("count", "retired", "needs_spare"), [(8, ["s0", "s1"], False), (2, [], True)])
def test_the_oldest_idle_servers_go_first_and_never_below_the_floor(count, retired, needs_spare):
    servers = [noted(ready(f"s{age}", max_idle_seconds=60), T + age) for age in range(count)]
    assert plan_aging({}, count, servers, T + 59).due_in == 1
    aging = plan_aging({}, count, servers, T + 100)
    assert (list(map(name_of, aging.retire)), aging.needs_spare) == (retired, needs_spare)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"claim_seconds": "5m"}, "give whole seconds"),
        ({"max_match_seconds": "-1"}, "give whole seconds"),
        ({"empty_seconds": 5}, "needs it to name a counter or list"),
        ({"players": "room"}, "no counter or list named 'room'; it has: rooms"),
        ({"when_empty": "ready"}, "use Shutdown or Ready"),
    ],
)
def test_a_faulty_limit_is_refused_with_its_cause(given, words):
    with pytest.raises(InvalidError, match=words):
        check_limits(fleet(annotations=limits(**given), counters=rooms(0)), "Fleet")


def test_a_limit_in_the_wrong_place_is_refused():
    with pytest.raises(InvalidError, match=r"move it to spec\.template\.metadata\.annotations"):
        check_limits(annotated(fleet(), limits(claim_seconds=5)), "Fleet")
    for given, words in (({"claim_seconds": "soon"}, "is no time"), ({"max_idle_seconds": 5}, "control plane")):
        with pytest.raises(InvalidError, match=words):
            allocate(ready(), **given)


def test_a_game_that_claims_on_every_change_stops_writing():
    match, claim = allocate(ready(claim_seconds=30)), changes.SetAnnotation(GAME_CLAIM, "yes")
    for now in (T, T + 1):
        match = changes.changed(match, changes.with_lasting_claim(match, claim, now))
    assert changes.sdk_patch(match, changes.with_lasting_claim(match, claim, T + 2)) is None


def test_one_who_joins_sets_no_limit():
    assert deadlines(allocate(allocate(ready()), T + 5, claim_seconds=1, max_match_seconds=1)) == {}


def test_a_request_whose_limits_do_not_fit_the_server_is_refused():
    with pytest.raises(InvalidError, match="no counter or list named 'room'"):
        allocate(ready(claim_seconds=30), players="room")


@pytest.mark.parametrize(("claims_again", "expected"), [(True, {}), (False, {"unclaimed": 130})])
def test_a_game_that_allocates_itself_is_judged_by_what_it_did_since_ready(claims_again, expected):
    claim = changes.SetAnnotation(GAME_CLAIM, "yes")
    again = changes.changed(allocate(ready(claim_seconds=30)), [claim, changes.Ready(), *[claim] * claims_again])
    again = merged(again, {"status": {"state": "Ready"}})
    assert deadlines(changes.Allocate(T + 100).apply(noted(again, T + 50))) == expected


def test_a_pass_removes_the_claim_of_a_match_that_no_pass_saw():
    left = annotated(ready(claim_seconds=30), {GAME_CLAIM: "yes", "agones.dev/last-allocated": timestamp(T)})
    cleaned = noted(left, T + 100, misses_matches=True)
    assert GAME_CLAIM not in annotations_of(cleaned)
    assert outlook_of(annotated(cleaned, {GAME_CLAIM: "next"}), T + 200, misses_matches=True).bookkeeping is None


def test_a_repeat_gives_its_caller_the_whole_time_to_claim():
    match = allocate(ready(claim_seconds=30))
    assert deadlines(patched(match, repeat_patch(match, T + 29))) == {"unclaimed": 59}
    assert repeat_patch(annotated(match, {GAME_CLAIM: "yes"}), T + 29) is None
