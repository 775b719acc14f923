import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.missing import missing_object, unused_namespace


@pytest.mark.parametrize(
    ("name", "others", "elsewhere", "hint", "is_suspect"),
    [
        ("arna", ["lobby", "arena"], [], "Did you mean arena?", True),
        ("arnea", ["arena"], ["staging"], "Did you mean arena?", True),
        ("arena-canary", ["arena-cup"], [], "Did you mean arena-cup?", False),
        ("arena-1", ["arena-2"], [], "Did you mean arena-2?", False),
        ("arena", ["lobby"], ["staging"], "There is one in namespace staging.", False),
        ("arena", list("uvwxyz"), [], "These exist: u, v, w, x, y and others.", False),
        ("arena", [], [], "", False),
    ],
)
def test_the_nearest_name_is_offered_and_only_a_slip_is_suspect(name, others, elsewhere, hint, is_suspect):
    missing = missing_object("Fleet", "games", name, others, elsewhere)
    assert str(missing) == f"Namespace games has no fleet named {name}. {hint}".rstrip()
    assert missing.is_suspect == is_suspect


def test_a_namespace_that_cannot_be_read_is_not_said_to_be_missing():
    assert str(unused_namespace("gmes", ["games"])) == "Namespace gmes has no fleets. Did you mean games?"
    assert unused_namespace("staging", ["games"]) is None
    assert unused_namespace("games", ["games"]) is None
