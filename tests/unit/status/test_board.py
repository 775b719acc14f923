from rich.console import Console

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_server, new_set
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from muster.status.board import board, totals_of
from tests.support.fleets import fleet
from tests.support.objects import server, stored


def test_a_row_has_the_states_the_rate_and_the_rollout_and_a_stall_says_why():
    rolling = stored(fleet(replicas=4, image="arena:2")) | {"status": {"allocations": 10}}
    old, new = stored(new_set(rolling | {"spec": fleet()["spec"]}, 1)), stored(new_set(rolling, 1))
    members = [(old, "Ready"), (old, "Allocated"), (new, "Ready"), (new, "Starting"), (old, "Shutdown")]
    servers = [merged(stored(new_server(owner)), {"status": {"state": state}}) for owner, state in members]

    def lines(**status):
        now, console = merged(rolling, {"status": {"allocations": 17} | status}), Console(width=80)
        with console.capture() as capture:
            console.print(
                board([now], [old, new], [*servers, server("a", "Error")], totals_of([rolling], 0), totals_of([now], 2))
            )
        return [" ".join(line.split()) for line in capture.get().splitlines()[2:]]

    assert lines() == ["games/arena 4 2 1 0 1 0 1 3.5 rolling 1/3", "games/- 0 0 0 0 1 0"]
    stalled = lines(conditions=[{"type": "Stalled", "status": "True", "message": "no [image]"}])
    assert (stalled[0].endswith("stalled 1/3"), stalled[-1]) == (True, "games/arena: no [image]")
