import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.manual import ROOT


@pytest.mark.parametrize("environment", ["staging", "production"])
def test_the_example_kubeconfigs_open_with_the_documented_password_and_hold_no_secret(environment):
    vault = (ROOT / f"examples/repository/kubeconfigs/{environment}.vault").read_bytes()
    config = yaml.safe_load(VaultLib([("default", VaultSecret(b"example"))]).decrypt(vault))
    assert [each["user"] for each in config["users"]] == [{"token": "placeholder"}]
    assert [each["cluster"] for each in config["clusters"]] == [{"server": f"https://{environment}.invalid"}]
