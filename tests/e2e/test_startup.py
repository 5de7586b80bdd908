"""Starting the gateway: what it makes, how it registers, its settings, and what stops it."""

import contextlib
import json
import re
import shutil
import socket
import sqlite3
import stat

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import refused
from harness.certificates import Identity
from harness.gateway import WORKSPACE
from harness.ports import free_port, free_ports

HEALTH = """
    import openshell
    print(openshell.SandboxClient.from_active_cluster().health().status)
"""


def metadata(gateway):
    return json.loads((gateway.registration / "metadata.json").read_text())


def test_an_ordinary_user_needs_no_set_up(new_gateway):
    gateway = new_gateway(ordinary_user=True).start()

    assert len(gateway.log.splitlines()) == 1
    assert gateway.endpoint == f"127.0.0.1:{gateway.port}"
    assert gateway.create().exec(["echo", "hello"]).stdout == "hello\n"


@pytest.mark.parametrize("release", programs.RELEASES)
def test_clients_find_it_by_themselves(gateway, release):
    assert gateway.python(release, HEALTH) == pb.SERVICE_STATUS_HEALTHY


def test_it_registers_as_the_active_gateway(gateway):
    assert (gateway.config / "active_gateway").read_text().strip() == "nacre"
    assert metadata(gateway) == {
        "name": "nacre",
        "gateway_endpoint": f"https://127.0.0.1:{gateway.port}",
        "gateway_port": gateway.port,
        "is_remote": False,
        "auth_mode": "mtls",
    }


def test_another_active_gateway_stays_active(new_gateway):
    gateway = new_gateway()
    other = gateway.config / "gateways/other"
    other.mkdir(parents=True)
    (other / "metadata.json").write_text('{"name":"other","gateway_endpoint":"https://localhost"}')
    (gateway.config / "active_gateway").write_text("other")

    gateway.start()

    assert (gateway.config / "active_gateway").read_text() == "other"
    assert metadata(gateway)["gateway_port"] == gateway.port


def test_keys_and_state_are_private(gateway):
    keys = gateway.private_keys()
    assert gateway.keys / "tls.key" in keys

    for path in (gateway.state, *keys):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_without_xdg_variables_it_uses_the_home_folder(new_gateway):
    gateway = new_gateway(env={"XDG_CONFIG_HOME": "", "XDG_STATE_HOME": ""})
    gateway.registration = gateway.folder / ".config/openshell/gateways/nacre"

    gateway.start()

    assert gateway.client.health().status == pb.SERVICE_STATUS_HEALTHY
    assert (gateway.folder / ".local/state/openshell/nacre/gateway.db").exists()


def test_the_state_folder_may_be_long_and_odd(new_gateway):
    gateway = new_gateway()
    gateway.env["XDG_STATE_HOME"] = str(gateway.folder / ("long, odd: 'é' %s?" + "x" * 150))

    assert gateway.start().create().exec(["true"]).exit_code == 0


def test_with_no_arguments_it_takes_the_port_of_openshell(new_gateway):
    gateway = new_gateway(port=None, ordinary_user=True)

    # The developer's own gateway may have the port, and then the refusal names it.
    assert re.search(r"listen(ing)? on (https://)?127\.0\.0\.1:17670\b", gateway.launch())


def test_the_programs_run_from_any_folder(new_gateway):
    gateway = new_gateway()
    gateway.bin = shutil.copytree(programs.BIN, gateway.folder / "closed to others/bin")
    gateway.bin.parent.chmod(0o700)
    gateway.start().create("here")

    assert gateway.cli("sandbox", "exec", "-n", "here", "--", "echo", "hi").stdout == "hi\n"


def test_the_log_level_decides_what_is_logged(gateway, new_gateway):
    talkative = new_gateway("--log-level", "debug").start()

    for each in (gateway, talkative):
        with refused(StatusCode.NOT_FOUND):
            each.client.get("absent", workspace=WORKSPACE)

    assert ("absent" in gateway.log, "absent" in talkative.log) == (False, True)


@pytest.mark.parametrize("winner", ["file", "variable", "flag"])
def test_a_flag_beats_a_variable_beats_the_file(new_gateway, tmp_path, winner):
    ports = dict(zip(("file", "variable", "flag"), free_ports(3), strict=True))
    (tmp_path / "gateway.yaml").write_text(f"port: {ports['file']}\n")

    gateway = new_gateway(
        f"--config={tmp_path}/gateway.yaml",
        env={} if winner == "file" else {"OPENSHELL_SERVER_PORT": str(ports["variable"])},
        port=ports["flag"] if winner == "flag" else None,
    )

    assert gateway.start().port == ports[winner]


def test_it_listens_only_on_the_bind_address(new_gateway):
    gateway = new_gateway("--bind-address", "127.0.0.2").start()

    assert gateway.endpoint.startswith("127.0.0.2:")
    assert gateway.client.health().status == pb.SERVICE_STATUS_HEALTHY
    with socket.create_server(("127.0.0.3", gateway.port)):
        pass


def test_the_database_is_where_the_url_says(new_gateway):
    gateway = new_gateway("--db-url", "sqlite:elsewhere.db").start()

    assert (gateway.folder / "elsewhere.db").exists()
    assert not (gateway.state / "gateway.db").exists()


def test_a_library_is_not_loaded_until_it_is_needed(new_gateway, tmp_path):
    (tmp_path / "libcurl.so.4").touch()
    (tmp_path / "libpq.so.5").touch()
    broken = {"LD_LIBRARY_PATH": str(tmp_path)}
    gateway = new_gateway(env=broken).start()

    pull = gateway.cli("image", "pull", f"127.0.0.1:{free_port()}/image", check=False)
    assert pull.returncode == 1
    assert "this needs libcurl.so.4; install it" in pull.stderr
    assert gateway.create().exec(["echo", "well"]).stdout == "well\n"

    database = f"postgres://127.0.0.1:{free_port()}/nacre"
    assert "this needs libpq.so.5" in new_gateway("--db-url", database, env=broken).fail_to_start()


def test_a_taken_port_stops_the_start(gateway, new_gateway):
    second = new_gateway(port=gateway.port)

    assert str(gateway.port) in second.fail_to_start()
    assert not second.registration.exists()


def test_two_gateways_cannot_share_their_state(gateway, new_gateway):
    second = new_gateway(env={"XDG_STATE_HOME": gateway.env["XDG_STATE_HOME"]})

    assert str(gateway.state) in second.fail_to_start()


def test_a_misspelt_key_stops_the_start(new_gateway, tmp_path):
    (tmp_path / "gateway.yaml").write_text("log_level: info\nbind_adress: 127.0.0.1\n")

    log = new_gateway(f"--config={tmp_path}/gateway.yaml").fail_to_start()

    assert "gateway.yaml:2" in log
    assert "bind_adress" in log


@pytest.mark.parametrize(
    ("flags", "env", "culprit"),
    [
        (["--prot", "1"], {}, "--prot"),
        (["--log-level", "loud"], {}, "loud"),
        (["--drivers", "steam"], {}, "steam"),
        (["--bind-address", "not an address"], {}, "not an address"),
        (["--db-url", "mysql://localhost/db"], {}, "mysql"),
        (["--config", "missing.yaml"], {}, "missing.yaml"),
        ([], {"OPENSHELL_DRIVERS": "steam"}, "steam"),
    ],
)
def test_a_bad_setting_stops_the_start(new_gateway, flags, env, culprit):
    assert culprit in new_gateway(*flags, env=env).fail_to_start()


@pytest.mark.parametrize("fault", ["unreadable", "missing", "not a key", "another's"])
def test_a_bad_key_stops_the_start(new_gateway, fault):
    gateway = new_gateway("--tls-cert", "own.crt", "--tls-key", "own.key", ordinary_user=True)
    server, key = Identity("CN=server"), gateway.folder / "own.key"
    (gateway.folder / "own.crt").write_bytes(server.certificate)

    contents = {"unreadable": server.key, "not a key": b"hi", "another's": Identity("CN=x").key}
    if fault != "missing":
        key.write_bytes(contents[fault])
        key.chmod(0 if fault == "unreadable" else 0o644)

    assert "own.key" in gateway.fail_to_start()


def test_a_database_from_a_newer_release_is_left_alone(new_gateway):
    gateway = new_gateway().start()
    gateway.stop()
    database = gateway.state / "gateway.db"
    usable = database.read_bytes()

    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA user_version = 9999")
    newer = database.read_bytes()

    assert "newer" in gateway.fail_to_start()
    assert database.read_bytes() == newer
    database.write_bytes(usable)
