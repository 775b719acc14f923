import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.versions import (
    METHODS,
    NEWEST,
    judge,
    sidecar_version,
)
from muster.sidecar.proto import alpha_pb2, beta_pb2, stable_pb2
from tools import sdk_table


@pytest.mark.parametrize(
    ("method", "built_with", "served_by", "verdict"),
    [
        ("Ready", 50, 60, "guaranteed"),
        ("Ready", 49, 60, "at_risk"),
        ("Ready", 60, 59, "at_risk"),
        ("Ready", 60, 70, "guaranteed"),
        ("GetList", 55, 60, "guaranteed"),
        ("GetList", 54, 60, "at_risk"),
        ("GetList", 40, 41, "broken"),
        ("GetList", 41, 40, "broken"),
        ("PlayerConnect", 60, 60, "at_risk"),
    ],
)
def test_verdicts(method, built_with, served_by, verdict):
    assert judge(method, built_with, served_by)[0] == verdict


@pytest.mark.parametrize(
    ("image", "annotated", "version"),
    [
        ("example.com:5000/release/agones-sdk:1.44.0", "1.60.0", 44),
        ("agones-sdk:1.52.1-linux-amd64@sha256:0a", "1.60.0", 52),
        ("agones-sdk:1.39.0", "1.60.0", None),
        ("agones-sdk:latest", "1.58.0", 58),
        ("muster:1.45.0", "1.60.0", 60),
        (None, None, None),
    ],
)
def test_a_sidecars_version(image, annotated, version):
    assert sidecar_version(image, annotated) == version


def test_the_table_has_what_the_sidecar_serves():
    served = {
        method.name: level
        for level, module in {"stable": stable_pb2, "beta": beta_pb2, "alpha": alpha_pb2}.items()
        for method in module.DESCRIPTOR.services_by_name["SDK"].methods
    }
    assert {name: method.level_in(NEWEST) for name, method in METHODS.items()} == served


def test_the_page_is_current():
    page = sdk_table.PAGE.read_text()
    assert page == sdk_table.current_page(), "run `make docs`"
    assert all(name in page for name in METHODS)
