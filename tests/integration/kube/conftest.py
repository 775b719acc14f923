import pytest

from muster.kube import Client, load_config


@pytest.fixture
async def client(sandbox):
    """The services' client, with an administrator's rights."""
    async with Client(load_config(sandbox.kubeconfig)) as opened:
        yield opened
