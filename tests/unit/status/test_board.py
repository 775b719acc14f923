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


def test_text_from_the_cluster_is_shown_and_never_obeyed():
    hostile = "\x1b[2J\x9b31m\u202e\r\n\x07[/bold][link=x]:smile:é"
    shown = r"\u001b[2J\u009b31m\u202e\r\n\u0007[/bold][link=x]:smile:é"
    stalled = stored(fleet(hostile)) | {
        "status": {"conditions": [{"type": "Stalled", "status": "True", "message": hostile}]}
    }
    odd = server(
        "a", labels={"agones.dev/fleet": f"x{hostile}"}, metadata={"annotations": {"muster/set-aside": hostile}}
    )
    console = Console(width=300, color_system=None)
    with console.capture() as capture:
        console.print(board([stalled], [], [odd], totals_of([], 0), totals_of([stalled], 2)))
    assert all(line.isprintable() for line in capture.get().split("\n"))
    assert capture.get().count(shown) == 5
    assert f"GameServer games/a is set aside: {shown}" in capture.get()
