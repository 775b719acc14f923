"""Each check fails on its fault, and a run that could not see never passes."""

from dataclasses import replace

import pytest

from chaos.audit.checks import Verdict, has_settled, judge
from chaos.audit.evidence import (
    CAPACITY,
    CLAIM_SECONDS,
    DOORS,
    GONE,
    SHARED,
    Answer,
    BadNode,
    BrokenNeighbour,
    Ending,
    Evidence,
    Injection,
    PodRemoval,
    ServerWrite,
    TotalWrite,
)
from chaos.faults.schedule import Kind


class Story:
    """A run that keeps every promise and tries each. A test adds one fault to it."""

    def __init__(self):
        injections = [Injection(kind, "", 1, 0, "seen") for kind in Kind]
        self.evidence = Evidence(injections=injections, builds={"1", "2"}, attempts={"200": 3, "timed out": 1})
        self.servers, self.matches = {}, 0
        self.add("a", "node-1", 7000)
        self.add("b", "node-2", 7000)
        self.add("old", "node-1", 7001)
        self.allocate("a", "reused")
        self.write("a", state="Ready", ended="reused")
        self.allocate("b", "finished")
        self.write("b", state="Shutdown", ended="finished")
        self.remove("b")
        self.write("old", state="Shutdown")
        self.write("old", deleting=True)
        self.add("idle", "node-1", 7001)
        self.remove("old")
        self.allocate("a", "playing")
        self.add("lobby", "node-3", 7100)
        self.seat("lobby", "first")
        self.await_claim("unused")
        self.write("unused", state="Shutdown", seen=CLAIM_SECONDS)
        self.remove("unused")
        self.await_claim("used")
        self.write("used", claimed=True)
        self.evidence.answers_by_door.update(DOORS)

    def await_claim(self, name):
        self.add(name, f"node-of-{name}", 7000)
        self.write(name, needs_claim=True)
        self.evidence.asked_at[name] = 0
        self.allocate(name, name)

    def record(self, kind, *fields, **named):
        self.evidence.changes.append(kind(len(self.evidence.changes) + 1, *fields, **named))

    def add(self, name, node, port):
        self.record(ServerWrite, name, "Ready", node=node, ports=(port,))
        self.servers[name] = self.evidence.changes[-1]

    def write(self, name, **fields):
        self.servers[name] = replace(self.servers[name], revision=len(self.evidence.changes) + 1, **fields)
        self.evidence.changes.append(self.servers[name])

    def remove(self, name):
        self.record(PodRemoval, name)
        self.record(ServerWrite, name, GONE, deleting=True)
        del self.servers[name]

    def allocate(self, name, match, *, answered=True):
        self.matches += self.servers[name].state != "Allocated"
        self.write(name, state="Allocated", match=match)
        if answered:
            self.answer(name, match)

    def seat(self, name, ticket):
        self.matches += self.servers[name].state != "Allocated"
        self.write(name, state="Allocated", match=SHARED, seats=(*self.servers[name].seats, ticket))
        self.answer(name, ticket)

    def answer(self, name, match):
        self.evidence.answers[match] = Answer(name, self.servers[name].node, self.servers[name].ports)

    def end(self, status=None, **fields):
        states = [server.state for server in self.servers.values()]
        counts = {"replicas": len(states), "totalAllocations": self.matches}
        counts |= {"readyReplicas": states.count("Ready"), "allocatedReplicas": states.count("Allocated")}
        revisions = {name: server.revision for name, server in self.servers.items()}
        ending = Ending(len(states), counts | (status or {}), revisions, frozenset(revisions), 1000)
        self.evidence.ending = replace(ending, **fields)

    def judged(self, allocations=3):
        return judge(self.evidence, allocations)

    def fails_only(self, check, words):
        if not self.evidence.ending:
            self.end()
        judgement = self.judged()
        failed = {name: found for name, found in judgement.violations.items() if found}
        assert (judgement.verdict, list(failed)) == (Verdict.FAILED, [check])
        assert words in failed[check][0]

    def is_inconclusive(self, words, allocations=3):
        judgement = self.judged(allocations)
        assert judgement.verdict == Verdict.INCONCLUSIVE
        assert any(words in doubt for doubt in judgement.doubts), judgement.doubts


@pytest.fixture
def story():
    return Story()


def test_reuse_of_servers_and_ports_and_a_lagging_total_pass(story):
    story.record(TotalWrite, 2)
    story.record(TotalWrite, 4)
    story.write("a")
    story.end()
    assert story.judged().verdict == Verdict.PASSED
    assert has_settled(story.evidence)


def test_a_match_written_over_another(story):
    story.allocate("a", "second")
    story.fails_only("no_double_allocation", "a went to second during playing")


def test_a_caller_answered_with_someone_else_s_server(story):
    story.answer("a", "second")
    story.fails_only("no_double_allocation", "second was told a")


def test_a_caller_told_another_port(story):
    story.evidence.answers["playing"] = Answer("a", "node-1", (7001,))
    story.fails_only("no_double_allocation", "[7001]")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"state": "Shutdown"}, "a became Shutdown during playing"),
        ({"state": "Unhealthy"}, "became Unhealthy"),
        ({"state": "Ready"}, "became Ready"),
        ({"deleting": True}, "was deleted"),
    ],
)
def test_a_match_ended_by_anyone_but_its_game(story, fields, words):
    story.write("a", **fields)
    story.remove("a")
    story.fails_only("no_match_ended", words)


def test_a_match_that_loses_its_pod(story):
    story.record(PodRemoval, "a")
    story.fails_only("no_match_ended", "the Pod of a was removed")


@pytest.mark.parametrize("answered", [True, False])
def test_a_second_server_for_one_id(story, answered):
    story.allocate("idle", "playing", answered=answered)
    story.fails_only("no_leaked_server", "playing took idle, and had taken a")


def test_a_server_taken_for_nobody(story):
    story.allocate("idle", "", answered=False)
    story.fails_only("no_leaked_server", "for no caller")


def test_a_port_that_its_node_has_given_out(story):
    story.add("c", "node-1", 7000)
    story.fails_only("no_port_given_twice", "c got port 7000 of node-1, which a has")


@pytest.mark.parametrize("totals", [[7], [3, 2]])
def test_a_total_that_runs_ahead_or_falls(story, totals):
    for total in totals:
        story.record(TotalWrite, total)
    story.fails_only("exact_totals", f"to {totals[-1]}, of 6 stored")


@pytest.mark.parametrize("count", ["totalAllocations", "replicas", "readyReplicas", "allocatedReplicas"])
@pytest.mark.parametrize("value", [0, 5])
def test_a_final_count_that_is_off(story, count, value):
    story.end({count: value})
    story.fails_only("exact_totals", count)
    assert not has_settled(story.evidence)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"replicas": 5}, "4 servers instead of 5"),
        ({"pods": frozenset({"a", "idle", "lobby", "used", "b"})}, "b ended as a Pod without a server"),
        ({"pods": frozenset({"a", "lobby", "used"})}, "idle ended as a server without a Pod"),
    ],
)
def test_a_fleet_that_does_not_recover(story, fields, words):
    story.end(**fields)
    story.fails_only("fleet_recovered", words)


def test_a_server_that_never_starts(story):
    story.write("idle", state="Starting")
    story.fails_only("fleet_recovered", "idle stayed Starting")


def test_a_crash(story):
    story.evidence.crashes.append("allocator-1 stopped by itself")
    story.fails_only("no_service_crashed", "allocator-1")


def test_no_evidence_at_all():
    assert judge(Evidence(), 0).verdict == Verdict.INCONCLUSIVE


def test_a_history_that_breaks_off_blames_nobody(story):
    story.answer("idle", "after the break")
    story.is_inconclusive("final state was not seen")
    assert not has_settled(story.evidence)


def test_a_violation_before_the_break_still_fails(story):
    story.allocate("a", "second")
    assert story.judged().verdict == Verdict.FAILED


def test_a_write_that_the_history_lacks(story):
    story.end()
    story.evidence.changes.pop()
    story.is_inconclusive("does not lead to")


def test_too_few_allocations(story):
    story.end()
    story.is_inconclusive("only 6 of 7", allocations=7)


def test_a_request_that_is_still_open_is_no_leak(story):
    story.allocate("idle", "open", answered=False)
    story.evidence.unanswered.add("open")
    story.end()
    story.is_inconclusive("never got an answer")


@pytest.mark.parametrize("kind", Kind)
def test_a_fault_without_effect(story, kind):
    story.evidence.injections = [
        replace(each, effect=each.effect * (each.kind != kind)) for each in story.evidence.injections
    ]
    story.end()
    story.is_inconclusive(f"never took effect: {kind}")


def test_a_promise_that_was_not_tried(story):
    assert all(count == 1 for count in story.judged().exercised.values())
    assert not any(judge(Evidence(attempts={"200": 5, "429": 5}, builds={"1"}), 0).exercised.values())
    story.evidence.builds = {"1"}
    story.end()
    story.is_inconclusive("no rollouts")


def test_the_run_s_own_trouble(story):
    story.evidence.doubts.append("kube-scheduler stopped by itself")
    story.end()
    story.is_inconclusive("kube-scheduler")


def test_a_match_that_starts_on_a_failed_node_is_found_and_one_from_before_is_not():
    story = Story()
    story.evidence.bad_nodes.append(BadNode("node-1", len(story.evidence.changes), 1000))
    assert not story.judged().violations["no_match_on_a_bad_node"]
    story.allocate("idle", "doomed")
    story.fails_only("no_match_on_a_bad_node", "doomed started on node-1")


def test_a_seat_on_a_failed_node(story):
    story.evidence.bad_nodes.append(BadNode("node-3", len(story.evidence.changes), 1000))
    story.seat("lobby", "doomed")
    story.fails_only("no_match_on_a_bad_node", "doomed started on node-3")


def test_more_seats_than_a_server_has(story):
    for number in range(CAPACITY):
        story.seat("lobby", f"ticket-{number}")
    story.fails_only("no_double_allocation", f"lobby gave {CAPACITY + 1} seats")


def test_a_seat_that_a_later_write_drops(story):
    story.write("lobby", seats=())
    story.fails_only("no_match_ended", "first lost its seat on lobby")


def test_two_seats_for_one_ticket(story):
    story.seat("idle", "first")
    story.fails_only("no_leaked_server", "first took idle, and had taken lobby")


@pytest.mark.parametrize(
    ("was_held", "marked", "verdict"),
    [
        (True, "idle", Verdict.PASSED),
        (False, "idle", Verdict.FAILED),
        (True, "a", Verdict.FAILED),
        (True, "lobby", Verdict.FAILED),
    ],
)
def test_a_second_server_is_excused_only_for_a_held_write_that_was_then_marked(story, was_held, marked, verdict):
    story.allocate("idle", "playing", answered=False)
    revision = story.servers["idle"].revision
    story.evidence.late_revisions.append(range(revision if was_held else revision + 1, 1000))
    story.write(marked, undelivered=True)
    story.end()
    assert story.judged().verdict == verdict


@pytest.mark.parametrize(("served_at", "wait"), [([], 10), ([99, 101, 108.5, 111], 7.5), ([101, 103], 7)])
def test_a_bystander_that_waits_beside_a_broken_neighbour(story, served_at, wait):
    story.evidence.broken_neighbours.append(BrokenNeighbour(Kind.STICK_NAMESPACE, 100, 110))
    story.evidence.bystander_served_at = served_at
    story.fails_only("bystander_served", f"during stick-namespace, the bystander got no server for {wait:.1f} s")


def test_a_bystander_may_wait_during_other_faults(story):
    story.evidence.broken_neighbours.append(BrokenNeighbour(Kind.POISON_OBJECT, 100, 110))
    story.evidence.bystander_served_at = [50, 103, 106, 200]
    story.end()
    assert story.judged().verdict == Verdict.PASSED


@pytest.mark.parametrize("door", DOORS)
def test_a_door_that_nobody_got_through(story, door):
    del story.evidence.answers_by_door[door]
    story.end()
    story.is_inconclusive(f"no answers_through_{door}")


def test_a_claimed_match_is_never_taken_back(story):
    story.write("used", state="Shutdown", seen=10 * CLAIM_SECONDS)
    story.remove("used")
    story.fails_only("no_match_ended", "used became Shutdown during used")


def test_an_unclaimed_match_gets_its_whole_time(story):
    story.await_claim("early")
    story.write("early", state="Shutdown", seen=CLAIM_SECONDS - 1)
    story.remove("early")
    story.fails_only("no_match_ended", "early became Shutdown during early")


def test_an_unclaimed_match_must_be_gone_at_the_end(story):
    story.await_claim("forgotten")
    story.fails_only("no_unclaimed_server_left", "forgotten stayed Allocated")
    assert not has_settled(story.evidence)


def test_a_request_whose_server_was_taken_back_may_get_another(story):
    story.allocate("idle", "unused")
    story.end()
    assert story.judged().verdict == Verdict.PASSED
