import pytest

from muster.testing.molecule import ends_with_destroy, sandbox_flags


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("test", True),
        ("--debug test -s converge", True),
        ("check", True),
        ("test --destroy always", True),
        ("test --destroy never", False),
        ("test --destroy=never", False),
        ("converge -s test", False),
        ("create", False),
    ],
)
def test_only_a_whole_run_takes_its_sandbox_with_it(words, expected):
    assert ends_with_destroy(words.split()) is expected


def test_each_option_becomes_its_flags():
    options = {"node_count": 2, "install": False, "logs": "", "node_labels": {"games": True, "pool": "a"}}
    assert sandbox_flags(options | {"extra_vars": [{"a": ["b c"]}, "@more.yml"]}) == [
        *("--node-count=2", "--no-install", "--node-labels=games=true", "--node-labels=pool=a"),
        *('--extra-vars={"a": ["b c"]}', "--extra-vars=@more.yml"),
    ]
