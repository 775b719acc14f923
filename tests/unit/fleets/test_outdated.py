from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.outdated import outdated_sets
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_set
from tests.support.fleets import fleet
from tests.support.objects import stored


def test_only_a_pull_keeps_the_running_build_the_newest():
    first, second, third = (stored(fleet(image=f"example.com/arena:{tag}")) for tag in (1, 2, 3))
    sets = [stored(new_set(first, 1), name="one"), stored(new_set(second, 1), name="two")]
    assert outdated_sets([second], sets) == ("one",)
    assert outdated_sets([first], sets) == ("two",)
    assert outdated_sets([third], sets) == ("one", "two")
    assert outdated_sets([stored(third, annotations={"muster/pre-pull": "true"})], sets) == ("one",)
