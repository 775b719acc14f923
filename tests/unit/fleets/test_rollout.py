"""The real Fleet and set rules, driven through any interleaving of what can happen to a Fleet."""

import math
import random

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.readiness import assess
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.scaling import plan_scale
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.sets import FleetView, plan_sets
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.start_failures import Backoff
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_server
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import is_controlled_by, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.fitness import is_unsound
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from tests.support.fleets import fleet
from tests.support.objects import healthy_nodes, patched, stored

UNSCHEDULABLE = {"status": {"conditions": [{"reason": "Unschedulable"}]}}


def image_of(server):
    return server["spec"]["template"]["spec"]["containers"][0]["image"]


class World:
    def __init__(self, replicas, strategy=None, scheduling="Packed", room=math.inf, image="good-0"):
        self.fleet = stored(fleet(replicas=replicas, scheduling=scheduling, image=image))
        self.spec = self.fleet["spec"]
        self.spec["strategy"] = strategy or {}
        self.sets, self.servers, self.room = {}, [], room
        self.most, self.floor = 0, 0
        self.settle()

    def having(self, *wanted):
        return [each for each in self.servers if states.state_of(each) in wanted]

    def ready_images(self):
        return [image_of(each) for each in self.having("Ready")]

    def edit(self, image):
        self.spec["template"] = fleet(image=image)["spec"]["template"]

    def move(self, server, state):
        # What players and failures take is not the rollout's doing.
        self.floor -= states.state_of(server) == "Ready"
        server["status"]["state"] = state

    def is_full(self):
        return len(self.servers) - len(self.having("Creating")) >= self.room

    def start(self, server):
        if states.state_of(server) == "Creating" and not self.is_full():
            server["status"] |= {"state": "Scheduled", "nodeName": "node"}
        if states.state_of(server) == "Scheduled" and image_of(server).startswith("good"):
            server["status"]["state"] = "Ready"

    def of_set(self, server_set):
        return [each for each in self.servers if is_controlled_by(each, server_set)]

    def fleet_pass(self):
        def pod_of(server):
            return UNSCHEDULABLE if states.state_of(server) == "Creating" and self.is_full() else None

        sets = [(each, self.of_set(each)) for each in self.sets.values()]
        plan = plan_sets(FleetView(self.fleet, sets, pod_of, healthy_nodes(self.servers).is_usable))
        for server_set, patch in plan.update:
            self.sets[name_of(server_set)] = patched(server_set, patch)
        if plan.create:
            created = stored(plan.create)
            self.sets[name_of(created)] = created
        for server_set in plan.delete:
            assert not self.of_set(server_set)
            del self.sets[name_of(server_set)]
        assert all(each["spec"]["replicas"] >= 0 for each in self.sets.values())
        self.note_bounds()

    def note_bounds(self):
        def bound(name, whole, rounding):
            value = self.spec["strategy"].get("rollingUpdate", {}).get(name, "25%")
            return value if isinstance(value, int) else rounding(int(value[:-1]) * whole / 100)

        replicas, matches = self.spec["replicas"], len(self.having(*states.IN_USE))
        idle = max(replicas - matches, 0)
        self.most = max(matches + idle + bound("maxSurge", replicas, math.ceil), self.alive())
        self.floor = min(
            idle - max(bound("maxUnavailable", idle, math.floor), self.is_full()), len(self.having("Ready"))
        )

    def alive(self):
        return len(self.servers) - len(self.having("Unhealthy"))

    def set_pass(self, name):
        server_set = self.sets[name]
        members = self.of_set(server_set)
        if any(states.state_of(each) in ("Ready", *states.IN_USE) for each in members):
            server_set["status"] = {"hasStarted": True}
        plan = plan_scale(server_set, members, NodeLoad(), healthy_nodes(members), Backoff(), 0)
        assert not any(map(states.is_in_use, plan.retire)), "a match was ended"
        self.servers = [each for each in self.servers if not any(each is gone for gone in plan.retire)]
        self.servers += [stored(new_server(server_set)) for _ in range(plan.create)]
        if self.spec["strategy"].get("type") == "Recreate":
            return
        if plan.create and len(self.sets) > 1 and self.floor > 0:
            assert self.alive() <= self.most, "past the surge"
        if any(states.state_of(each) == "Ready" for each in plan.retire) and len(self.sets) > 1:
            assert len(self.having("Ready")) >= self.floor, "below the floor"

    def settle(self):
        before = None
        for _ in range(200):
            self.fleet_pass()
            for name in list(self.sets):
                self.set_pass(name)
            for each in self.servers:
                self.start(each)
            now = [(name_of(each), states.state_of(each)) for each in self.servers], repr(self.sets)
            if now == before:
                return
            before = now
        pytest.fail("the Fleet never settles")


def happen(world, rng, step):
    server = rng.choice(world.servers) if world.servers else None
    state = server and states.state_of(server)
    event = rng.choices(["edit", "scale", "fleet", "set", "start", "use", "fail"], [1, 1, 8, 12, 15, 8, 1])[0]
    if event == "edit":
        world.edit(rng.choice(["good-0", f"good-{step}", f"bad-{step}"]))
    elif event == "scale":
        world.spec["replicas"] = rng.randrange(13)
    elif event == "fleet":
        world.fleet_pass()
    elif event == "set" and world.sets:
        world.set_pass(rng.choice(list(world.sets)))
    elif event == "start" and server:
        world.start(server)
    elif event == "fail" and server:
        world.move(server, "Unhealthy")
    elif event == "use" and state == "Ready":
        world.move(server, rng.choice(["Allocated", "Allocated", "Reserved"]))
    elif event == "use" and state in states.IN_USE:
        world.move(server, "Ready") if rng.random() < 0.3 else world.servers.remove(server)


@pytest.mark.parametrize("batch", range(4))
def test_any_history_keeps_the_bounds_and_ends_on_the_newest_build_without_waiting_for_a_match(batch):
    for seed in range(100 * batch, 100 * batch + 100):
        rng = random.Random(seed)
        bounds = {name: rng.choice([1, 2, 5, "1%", "25%", "99%"]) for name in ("maxSurge", "maxUnavailable")}
        strategy = {"type": rng.choice(["RollingUpdate"] * 4 + ["Recreate"]), "rollingUpdate": bounds}
        world = World(rng.randrange(13), strategy, rng.choice(["Packed", "Distributed"]), rng.choice([12, math.inf]))
        for step in range(150):
            happen(world, rng, step)
        matches = world.having(*states.IN_USE)
        world.edit("good-final")
        world.settle()
        idle = max(world.spec["replicas"] - len(matches), 0)
        assert world.having(*states.IN_USE) == matches, seed
        assert (world.ready_images(), len(world.servers)) == (["good-final"] * idle, idle + len(matches)), seed


def test_the_old_build_holds_the_floor_while_the_new_one_cannot_start():
    world = World(8)
    world.edit("bad")
    world.settle()
    assert world.ready_images() == ["good-0"] * 6
    for _ in range(10):
        world.servers.remove(world.having("Ready")[0])
        world.settle()
    assert world.ready_images() == ["good-0"] * 6


def test_a_busy_fleet_keeps_its_few_ready_servers_until_new_ones_are_ready():
    world = World(40)
    for each in world.servers[:37]:
        world.move(each, "Allocated")
    world.edit("bad")
    world.settle()
    assert world.ready_images() == ["good-0"] * 3


def test_full_nodes_do_not_stop_a_rollout():
    for image in ("good-0", "bad"):
        world = World(3, room=3, image=image)
        world.edit("good-1")
        world.settle()
        assert world.ready_images() == ["good-1"] * 3


def test_a_fleet_whose_matches_keep_ending_is_ready_at_its_floor():
    world = World(8)
    world.servers[0]["status"]["state"] = "Scheduled"

    def reached():
        return assess(world.fleet, list(world.sets.values()), world.servers).reached

    assert not reached()
    ended = allocated(stored(new_server(*world.sets.values())), parse_request({}, "games"), 0)
    world.servers.append(patched(ended, states.shutdown_patch(ended)))
    assert reached()
    for each in world.servers[:3]:
        each["status"]["state"] = "Scheduled"
    assert not reached()


def set_aside(servers):
    for each in servers:
        each["metadata"]["annotations"] = each["metadata"].get("annotations", {}) | {"muster/set-aside": "x"}


def usable_images(world):
    return [image_of(each) for each in world.having("Ready") if not is_unsound(each)]


@pytest.mark.parametrize("lost", [slice(4), slice(4, 8), slice(8)])
def test_a_rollout_retires_unusable_old_servers_first_and_not_in_bulk(lost):
    world = World(8)
    set_aside(world.servers[lost])
    usable = usable_images(world)
    world.edit("bad")
    world.settle()
    assert (usable_images(world), len(world.having("Ready"))) == (usable, 6)
    world.edit("good-1")
    world.settle()
    assert world.ready_images() == ["good-1"] * 8


def test_unusable_new_servers_neither_hold_the_floor_nor_hold_up_the_rollout():
    world = World(8)
    world.note_bounds = lambda: None
    world.floor = 0  # The world's own bounds count every Ready server.
    world.edit("good-1")
    to_lose = 4
    for _ in range(20):
        world.fleet_pass()
        for name in list(world.sets):
            world.set_pass(name)
        assert len(usable_images(world)) >= 6
        for each in world.having("Creating"):
            world.start(each)
            if to_lose:
                set_aside([each])
                to_lose -= 1
    assert (world.ready_images(), len(world.sets)) == (["good-1"] * 8, 1)
