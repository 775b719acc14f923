from types import SimpleNamespace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from muster.allocator.calls import Mode
from muster.allocator.errors import NOTHING_ALLOCATED, AllocationError, Code, LeaderLostError, NotDecidingError
from muster.allocator.routing.leader import Leader


@pytest.mark.parametrize(("first", "is_assured"), [(NotDecidingError(), True), (LeaderLostError(), False)])
async def test_nobody_says_that_nothing_was_allocated_once_a_leader_was_lost_with_the_request(first, is_assured):
    errors = [first, AllocationError(Code.UNAVAILABLE, f"overloaded{NOTHING_ALLOCATED}")]

    async def forward(*_):
        raise errors.pop(0)

    leader = Leader(SimpleNamespace(holder="other", identity="us"), None, SimpleNamespace(forward=forward))
    with pytest.raises(AllocationError, match="overloaded") as failure:
        await leader.allocate(Request("games", ()), Mode.ALLOCATE)
    assert str(failure.value).endswith(NOTHING_ALLOCATED) is is_assured
