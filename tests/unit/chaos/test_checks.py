"""Each check fails on its fault, and a run that could not see never passes."""

from dataclasses import replace

import pytest

from chaos.audit.checks import Verdict, has_settled, judge
from chaos.audit.evidence import GONE, Answer, BadNode, Ending, Evidence, Injection, PodRemoval, ServerWrite, TotalWrite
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
    story.record(TotalWrite, 3)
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


@pytest.mark.parametrize("totals", [[4], [3, 2]])
def test_a_total_that_runs_ahead_or_falls(story, totals):
    for total in totals:
        story.record(TotalWrite, total)
    story.fails_only("exact_totals", f"to {totals[-1]}, of 3 stored")


@pytest.mark.parametrize("count", ["totalAllocations", "replicas", "readyReplicas", "allocatedReplicas"])
@pytest.mark.parametrize("value", [0, 4])
def test_a_final_count_that_is_off(story, count, value):
    story.end({count: value})
    story.fails_only("exact_totals", count)
    assert not has_settled(story.evidence)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"replicas": 3}, "2 servers instead of 3"),
        ({"pods": frozenset({"a", "idle", "b"})}, "b ended as a Pod without a server"),
        ({"pods": frozenset({"a"})}, "idle ended as a server without a Pod"),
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
    story.is_inconclusive("only 3 of 4", allocations=4)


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
