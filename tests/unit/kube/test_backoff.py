import random

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import error_for_reply
from muster.kube.backoff import retry_pause


def pauses(failures, error=None):
    random.seed(1)
    return [retry_pause(failures, error) for _ in range(200)]


def test_clients_that_fail_together_do_not_retry_in_step():
    for failures, longest in ((1, 0.05), (4, 0.4), (1000, 5)):
        spread = pauses(failures)
        assert longest / 2 <= min(spread) < 0.55 * longest
        assert 0.95 * longest < max(spread) <= longest


def test_nobody_comes_back_before_retry_after_and_not_all_at_that_moment():
    spread = pauses(1, error_for_reply(429, b"", "8"))
    assert 8 <= min(spread) < max(spread) - 1 < 12


def test_an_absurd_retry_after_is_capped():
    assert max(pauses(1, error_for_reply(429, b"", "999999"))) <= 90
