import shutil
from xml.etree import ElementTree

from tests.support.manual import ROOT, blocks


def test_the_guide_s_check_runs_as_written_with_no_extra(install, wheel):
    user = install(f"muster-agones @ {wheel}")
    shutil.copytree(ROOT / "examples", user.folder / "examples")
    [block] = [each for each in blocks("docs/guides/real-games.md") if each.section == "Check your game first"]
    output = user.run("sh", "-ec", block.text)
    assert output.endswith("\n6 passed.\n")
    assert "\ncontrol_plane_sdk_methods: [Ready, Shutdown, Health, GetGameServer, WatchGameServer]\n" in output
    suite = ElementTree.parse(user.folder / "reports/game.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["6", "0", "0", "0"]
