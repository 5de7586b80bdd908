"""Policies against real traffic: reloads, `policy explain` and `logs`."""

import json
import subprocess

import pytest

from harness.calls import Interactive, exec_request, sh
from harness.gateway import WORKSPACE, wait_until
from harness.policies import CURL, rules, saved, set_policy, shown
from harness.programs import RELEASES_WITH_CLI

pytestmark = pytest.mark.local_and_docker

HOST = "api.example.com"
PYTHON = "/usr/bin/python3"
READ_ONLY = {"protocol": "rest", "enforcement": "enforce", "access": "read-only"}

# Sends a request for each line of input, all on one connection.
KEPT_ALIVE = f"""
import http.client, ssl, sys
context = ssl.create_default_context()
context.load_verify_locations(cadata=sys.argv[1])
connection = http.client.HTTPSConnection("{HOST}", context=context)
connection.connect()
connection.auto_open = False
for method in sys.stdin:
    try:
        connection.request(method.strip(), "/")
        response = connection.getresponse()
        response.read()
        print(method.strip(), "passed" if response.status == 200 else "blocked", flush=True)
    except (OSError, http.client.HTTPException):
        print(method.strip(), "blocked", flush=True)
"""


@pytest.fixture(scope="module")
def gateway(network_gateway):
    return network_gateway


@pytest.fixture(scope="module")
def server(network):
    return network.serve(HOST)


def reaches(sandbox, url, *flags):
    return sandbox.exec(["curl", "--silent", "--fail", *flags, url]).exit_code == 0


def kept_alive(gateway, sandbox):
    """It also trusts the server's own authority, which it meets in a tunnel."""
    authority = gateway.network.authority.read_text()
    return Interactive(gateway.stub, exec_request(sandbox, "python3", "-c", KEPT_ALIVE, authority))


def ask(client, method):
    before = len(client.stdout)
    client.send(stdin=f"{method}\n".encode())
    client.read_until(lambda: client.stdout[before:].endswith(b"\n"))
    return client.stdout[before:].decode().split()[1]


@pytest.mark.parametrize("endpoint", [READ_ONLY, {"tls": "skip"}], ids=["inspected", "tunnelled"])
@pytest.mark.parametrize("level", ["sandbox", "global"])
def test_a_removed_rule_binds_an_open_connection_when_set_returns(
    gateway, server, sandbox, endpoint, level
):
    name = sandbox.sandbox.name
    set_policy(gateway, name, rules(HOST, binary=PYTHON, **endpoint))
    where = [name, "--wait"] if level == "sandbox" else ["--global", "--yes"]

    with kept_alive(gateway, sandbox) as client:
        assert ask(client, "GET") == "passed"
        seen = len(server.requests)
        try:
            gateway.cli("policy", "set", *where, "--policy", saved(gateway, rules()))
            assert ask(client, "GET") == "blocked"
        finally:
            gateway.cli("policy", "delete", "--global", "--yes")

    assert len(server.requests) == seen


def test_an_added_rule_serves_a_connection_that_stays_open(gateway, server, sandbox):
    name = sandbox.sandbox.name
    set_policy(gateway, name, rules(HOST, binary=PYTHON, **READ_ONLY))

    with kept_alive(gateway, sandbox) as client:
        assert ask(client, "GET") == "passed"
        gateway.cli("policy", "update", name, "--add-allow", f"{HOST}:443:POST:/", "--wait")
        assert ask(client, "POST") == "passed"

    assert server.requests[-1].method == "POST"


def test_explain_agrees_with_the_traffic_for_each_host_pattern(gateway, network):
    policy = saved(gateway, rules("*-api.one.test", "*.two.test", "**.three.test"))
    gateway.cli("sandbox", "create", "--name", "patterns", "--policy", policy)
    sandbox = gateway.client.get_session("patterns", workspace=WORKSPACE)
    deciding = {
        "eu-api.one.test": "*-api.one.test",
        "a.eu-api.one.test": None,
        "a.two.test": "*.two.test",
        "a.b.two.test": None,
        "two.test": None,
        "a.b.three.test": "**.three.test",
    }

    for host, rule in deciding.items():
        network.serve(host)
        told = shown(gateway, "policy", "explain", "patterns", host, "--binary", CURL, check=False)
        assert (told["verdict"], told["rule"]) == ("allowed" if rule else "denied", rule)
        assert reaches(sandbox, f"https://{host}/") == bool(rule)


def test_explain_follows_links_and_judges_requests(gateway, sandbox):
    def explain(*arguments):
        return gateway.cli("policy", "explain", name, f"https://{HOST}/a", *arguments, check=False)

    name = sandbox.sandbox.name
    target = sh(sandbox, f"readlink -f {PYTHON}").strip()
    set_policy(gateway, name, rules(HOST, binary=PYTHON, **READ_ONLY))

    for binary in (PYTHON, target):
        assert explain("--binary", binary).stdout.startswith("Allowed")
    assert explain("--binary", CURL, "--binary", target).returncode == 0
    assert CURL in explain("--binary", CURL).stdout
    assert explain("--binary", CURL).returncode == 3
    assert explain("--binary", PYTHON, "--method", "POST").returncode == 3
    assert "absolute" in explain("--binary", "curl").stderr

    set_policy(gateway, name, rules(HOST, binary=PYTHON, **READ_ONLY | {"enforcement": "audit"}))
    gateway.cli("sandbox", "stop", name)
    stopped = explain("--binary", PYTHON, "--method", "POST", "--output", "json")
    assert json.loads(stopped.stdout)["verdict"] == "audited"
    assert "not running" in stopped.stderr


@pytest.mark.usefixtures("server")
def test_logs_show_each_decision_as_it_is_made_and_afterwards(gateway, sandbox):
    name = sandbox.sandbox.name
    set_policy(gateway, name, rules(HOST, **READ_ONLY))
    command = ["timeout", "60", gateway.bin / "openshell", "logs", name, "--tail", "-o", "json"]
    command += ["--source", "sandbox"]

    with subprocess.Popen(command, env=gateway.env, stdout=subprocess.PIPE) as tail:
        assert reaches(sandbox, f"https://{HOST}/yes")
        assert not reaches(sandbox, f"https://{HOST}/no", "--request", "DELETE")
        denial = next(json.loads(line) for line in tail.stdout if b"/no" in line)
        tail.terminate()

    assert denial["source"] == "sandbox"
    for word in ("DENIED", "DELETE", CURL, HOST):
        assert word in denial["message"]

    for release in (None, *RELEASES_WITH_CLI):
        lines = gateway.cli("logs", name, "--since", "5m", release=release).stdout.splitlines()
        assert any("ALLOWED" in line and "/yes" in line for line in lines)
        assert any(denial["message"] in line for line in lines)

    assert len(shown(gateway, "logs", name, "-n", "1")) == 1
    assert "DENIED" not in gateway.cli("logs", name, "--source", "gateway").stdout
    assert shown(gateway, "logs", name, "--since", "0s") == []


def test_a_programs_name_puts_no_escape_sequence_in_the_log(gateway, sandbox):
    program = "/tmp/\x1b[2Jcurl"
    sandbox.exec(["cp", CURL, program])
    assert sandbox.exec([program, "--silent", "--fail", f"https://{HOST}/"]).exit_code != 0

    def printed():
        log = gateway.cli("logs", sandbox.sandbox.name).stdout
        return "[2Jcurl" in log and log

    assert "\x1b" not in wait_until(printed, "the denial is logged")
