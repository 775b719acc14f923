"""What an install keeps of the games' account, and whom it warns."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install.game_accounts import (
    containers_that_lose_the_token,
    pull_secrets_of,
    with_others_pull_secrets,
)
from tests.support.fleets import fleet


def account(*secrets):
    return {"metadata": {"name": "agones-sdk"}, "imagePullSecrets": [{"name": name} for name in secrets]}


def test_only_the_pull_secrets_that_the_role_added_follow_its_variable():
    stored = account("games", "both")
    for given, expected in [
        (["both", "mirror"], ["games", "both", "mirror"]),
        (["both", "mirror"], ["games", "both", "mirror"]),
        (["other"], ["games", "both", "other"]),
        ([], ["games", "both"]),
    ]:
        stored = with_others_pull_secrets(account(*given), stored)
        assert pull_secrets_of(stored) == expected


def test_an_account_without_pull_secrets_gets_no_list():
    assert with_others_pull_secrets(account(), None) == {"metadata": {"name": "agones-sdk"}}


@pytest.mark.parametrize(
    ("pod", "losing"),
    [
        ({}, []),
        ({"initContainers": [{"name": "fetch"}]}, ["fetch"]),
        ({"serviceAccountName": "agones-sdk"}, ["game"]),
        ({"serviceAccountName": "own", "initContainers": [{"name": "fetch"}]}, []),
    ],
)
def test_containers_that_had_the_token_are_named(pod, losing):
    assert containers_that_lose_the_token(fleet(template={"spec": pod | {"containers": [{"name": "game"}]}})) == losing
