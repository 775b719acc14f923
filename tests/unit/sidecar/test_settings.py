import pytest

from muster.sidecar.settings import read_settings

POD = {"GAMESERVER_NAME": "solo", "POD_NAMESPACE": "games", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}


def test_a_flag_wins_over_the_environment_and_newer_gates_are_let_through():
    environment = POD | {"GRPC_PORT": "1", "HTTP_PORT": "2", "FEATURE_GATES": "PlayerTracking=true&Future=false"}
    settings = read_settings(["--grpc-port=3", "--graceful-termination=false"], environment)
    assert (settings.grpc_port, settings.http_port, settings.health_port) == (3, 2, 8080)
    assert (settings.feature_gates["PlayerTracking"], settings.feature_gates["CountsAndLists"]) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "address"),
    [([], ""), (["--kubeconfig=file"], "localhost"), (["--local"], "localhost"), (["--health-address=::1"], "::1")],
)
def test_probes_are_served_on_every_interface_only_in_a_pod(arguments, address):
    assert read_settings(arguments, POD).health_address == address


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["--http-port=70000"], POD, "--http-port: '70000' is not a port"),
        ([], POD | {"GRPC_PORT": "x"}, "--grpc-port: 'x' is not a port"),
        (["--feature-gates=PlayerTracking"], POD, "NAME=true"),
        (["-f", "server.yml"], POD, "--file needs --local"),
        ([], {"LOCAL": "false"}, "give --gameserver-name"),
    ],
)
def test_bad_settings_are_named(arguments, environment, words, capsys):
    with pytest.raises(SystemExit):
        read_settings(arguments, environment)
    assert words in capsys.readouterr().err
