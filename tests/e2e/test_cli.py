"""The CLI's commands for gateways and sandboxes, against a real gateway."""

import json
import re
import shutil

import pytest
import yaml

from harness.gateway import wait_until
from harness.processes import sleepers, unique_seconds
from harness.terminal import Terminal


@pytest.fixture
def cli(gateway):
    yield lambda line, *rest, **options: gateway.cli(*line.split(), *rest, **options)
    gateway.delete_sandboxes()


@pytest.fixture
def elsewhere(gateway, tmp_path):
    """The environment of a user who has no gateway registered."""
    return gateway.env | {"XDG_CONFIG_HOME": str(tmp_path)}


def test_status(cli, gateway):
    assert "Status: Connected" in cli("status").stdout
    status = json.loads(cli("status -o json").stdout)
    assert (status["status"], status["server"]) == ("connected", f"https://{gateway.endpoint}")
    assert yaml.safe_load(cli("status -o yaml").stdout) == status


def test_gateway_info_lists_the_drivers(cli):
    assert "local" in cli("gateway info").stdout
    info = json.loads(cli("gw info -o json").stdout)
    assert (info["status"], info["compute_drivers"][0]["name"]) == ("healthy", "local")


def test_gateways_are_added_selected_and_removed(cli, gateway, elsewhere):
    add = f"gateway add https://{gateway.endpoint} --name"
    assert "--certs" in cli(add, "one", env=elsewhere, check=False).stderr
    for name in ("one", "two"):
        assert "Warning" not in cli(add, name, "--certs", gateway.keys, env=elsewhere).stderr
    assert "already exists" in cli(add, "one", env=elsewhere, check=False).stderr

    with Terminal([gateway.bin / "openshell", "gateway", "select"], elsewhere) as terminal:
        terminal.expect("Gateway to use [two]")
        terminal.type("one\r")
        assert terminal.wait() == 0
    listed = json.loads(cli("gateway list -o json", env=elsewhere).stdout)
    assert [(entry["name"], entry["active"]) for entry in listed] == [("one", True), ("two", False)]
    assert "Connected" in cli("status", env=elsewhere, release="0.0.111").stdout
    assert "Gateway: two" in cli("status", env=elsewhere | {"OPENSHELL_GATEWAY": "two"}).stdout

    cli("gateway remove", env=elsewhere)
    assert cli("__complete -- gateway select", "", env=elsewhere).stdout == "two\n"
    assert cli("-g one status", env=elsewhere, check=False).returncode == 1


def test_an_ssh_address_is_the_gateways_own(cli, gateway, elsewhere):
    cli(f"gateway add ssh://me@{gateway.endpoint} --certs", gateway.keys, env=elsewhere)
    assert "Status: Connected" in cli("status", env=elsewhere).stdout


def test_a_name_that_the_certificate_lacks(new_gateway):
    gateway = new_gateway("--bind-address", "127.0.0.2").start()
    assert "Connected" in gateway.cli("status").stdout

    # Another spelling of the same address, which to TLS is a host name.
    result = gateway.cli("--gateway-endpoint", f"127.2:{gateway.port}", "status", check=False)
    assert result.returncode == 1
    assert re.search(r"not for 127\.2; it is for: .*localhost.*127\.0\.0\.2", result.stderr)
    assert "--server-san 127.2" in result.stderr


def test_a_replaced_ca_and_a_stopped_gateway(new_gateway, tmp_path):
    gateway = new_gateway().start()
    shutil.copytree(gateway.config, tmp_path / "openshell")
    gateway.stop()
    result = gateway.cli("status", check=False)
    assert result.returncode == 1
    assert "Disconnected" in result.stdout
    assert "nothing is listening" in result.stderr

    shutil.rmtree(gateway.state / "tls")
    gateway.start()
    before = gateway.env | {"XDG_CONFIG_HOME": str(tmp_path)}
    result = gateway.cli("--gateway-endpoint", gateway.endpoint, "status", env=before, check=False)
    assert "its CA was replaced" in result.stderr


def test_create_runs_a_script_from_stdin_and_keeps_the_sandbox(cli):
    script = "echo $GREETING > note; exit 7"
    line = "sandbox create --name kept --env GREETING=a=b --keep --no-tty -- bash"
    result = cli(line, input=script, check=False)
    assert (result.returncode, result.stdout) == (7, "Created sandbox: kept\n")

    result = cli("sandbox exec cat note")
    assert result.stdout == "a=b\n"
    assert "Using sandbox 'kept' (last used)" in result.stderr


def test_a_variable_that_looks_secret_is_warned_of(cli):
    line = "sandbox create --env github_token=hush --env TOKENIZERS=1"
    warning = cli(line).stderr
    assert "github_token looks like a credential" in warning
    assert "hush" not in warning
    assert "TOKENIZERS" not in warning
    assert cli(line, "--no-credential-warnings").stderr == ""


def test_no_keep_deletes_whatever_the_status(cli):
    assert cli("sandbox create --no-keep -- false", check=False).returncode == 1
    assert cli("sandbox list").stdout == "No sandboxes found.\n"


def test_detach_leaves_the_command_running(cli):
    seconds = unique_seconds()
    created = json.loads(cli("sandbox create -o json --detach -- sleep", seconds).stdout)
    assert created["phase"] == "Ready"
    wait_until(lambda: sleepers(seconds), "the command runs")


def test_list_and_get(cli):
    cli("sandbox create --name a --label team=blue --label tier=1")
    cli("sandbox create --name longer-name --label team=red")

    rows = cli("sandbox list").stdout.splitlines()
    assert rows[0] == "NAME         CREATED              PHASE"
    assert any(re.fullmatch(r"a {12}\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  Ready", row) for row in rows)
    assert cli("sandbox list --selector team=blue,tier=1 --names").stdout == "a\n"
    assert "default/a\n" in cli("sandbox list --all-workspaces --names").stdout
    assert cli("__complete -- sandbox exec -n lo").stdout == "longer-name\n"

    ours = json.loads(cli("sandbox list -o json").stdout)
    assert ours == json.loads(cli("sandbox list -o json", release="0.0.111").stdout)
    assert ours == yaml.safe_load(cli("sandbox list -o yaml").stdout)

    shown = cli("sandbox get a").stdout
    assert all(words in shown for words in ("Phase: Ready", "team: blue", "Confined"))
    assert "filesystem_policy" in yaml.safe_load(cli("sandbox get a --policy-only").stdout)
    conditions = json.loads(cli("sandbox get a -o json").stdout)["conditions"]
    assert {"Ready", "Confined"} <= {condition["type"] for condition in conditions}


def test_a_taken_name_says_what_to_do(cli):
    cli("sandbox create --name taken")
    result = cli("sandbox create --name taken --no-keep -- true", check=False)
    assert result.returncode == 1
    assert "openshell sandbox delete taken" in result.stderr
    assert cli("sandbox list --names").stdout == "taken\n"


def test_stop_and_start_keep_the_files(cli):
    cli("sandbox create --name nap -- touch kept")
    assert "Stopped sandbox nap" in cli("sandbox stop").stdout
    assert "openshell sandbox get nap" in cli("sandbox exec true", check=False).stderr
    assert "Started sandbox nap" in cli("sandbox start nap").stdout
    assert cli("sandbox exec ls kept").stdout == "kept\n"


def test_delete_goes_on_past_a_missing_name(cli):
    for name in "abc":
        cli("sandbox create --name", name)

    result = cli("sandbox delete missing c", check=False)
    assert (result.returncode, result.stdout) == (1, "✓ Deleted sandbox c\n")
    assert "missing" in result.stderr
    assert "no last-used sandbox" in cli("sandbox get", check=False).stderr

    assert cli("sandbox delete --all").stdout.count("Deleted sandbox") == 2
    assert cli("sandbox delete --all").stdout == "No sandboxes to delete.\n"
