from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.builds import outdated_sets
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_set
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from tests.support.fleets import fleet
from tests.support.objects import stored


def test_a_build_is_outdated_once_the_next_has_a_set():
    first, second = (stored(fleet(image=f"example.com/arena:{tag}")) for tag in (1, 2))
    old, new = (stored(new_set(each, 1)) for each in (first, second))
    assert outdated_sets([second], [old]) == ()
    assert outdated_sets([second], [old, new]) == (name_of(old),)
    assert outdated_sets([first], [old, new]) == (name_of(new),)
