"""Holding commands, deciding on them, and what the approver is shown."""

import base64
import json
import subprocess

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.approvals import Agent, decide, guarded, later, logs, request_of, waiting
from harness.audit import records
from harness.calls import refused
from harness.gateway import SCOPE, wait_until
from harness.schema import call
from harness.terminal import Terminal

OLDER_EXEC = """
    import json, sys, openshell
    from openshell._proto import openshell_pb2 as pb
    where = {"workspace": "default"} if hasattr(pb.GetSandboxRequest(), "workspace") else {}
    with openshell.SandboxClient.from_active_cluster(timeout=60) as client:
        result = client.exec(client.get(sys.argv[1], **where).id, ["bash", "-s"], stdin=b"id")
    print(json.dumps([result.exit_code, result.stderr]))
"""


@pytest.fixture(scope="module")
def agent(gateway):
    return Agent(gateway)


@pytest.fixture
def name(gateway):
    name = guarded(gateway, "--env", "OWN=1", "--auto-approve", "cat /tmp/*")
    yield name
    gateway.cli("sandbox", "delete", name, check=False)


def audited(gateway, name):
    return [
        each["approval"] for each in records(gateway, "--sandbox", name) if each.get("approval")
    ]


def test_a_command_runs_once_it_is_approved_and_no_sooner(gateway, agent, name):
    script = b"echo $A > /tmp/mark\npwd\nexit 3\n"
    held = agent.exec(name, "bash", "-s", stdin=script, env={"A": "b"}, workdir="/tmp")

    request = request_of(gateway, name)
    shown = {key: request[key] for key in ("caller", "command", "stdin", "workdir", "environment")}
    assert shown == {
        "caller": agent.name,
        "command": ["bash", "-s"],
        "stdin": script.decode(),
        "workdir": "/tmp",
        "environment": {"OWN": "1", "A": "b"},
    }
    assert agent.exec(name, "cat", "/tmp/mark").result().exit_code == 1
    assert "admin" in agent.refusal("approval", "approve", request["id"])

    gateway.cli("approval", "approve", request["id"])
    assert (held.result().exit_code, held.result().stdout, held.result().stderr) == (
        3,
        "/tmp\n",
        "",
    )
    assert agent.exec(name, "cat", "/tmp/mark").result().stdout == "b\n"
    assert waiting(gateway, name) == []


def test_a_rejection_is_126_with_the_reason(gateway, agent, name):
    held = agent.exec(name, "touch", "/tmp/mark")
    decide(gateway, name, "reject", "--reason", "not on a Friday")

    assert (held.result().exit_code, held.result().stdout) == (126, "")
    assert "not on a Friday" in held.result().stderr
    assert agent.exec(name, "cat", "/tmp/mark").result().exit_code == 1


def test_an_edit_runs_in_its_place_and_the_caller_and_the_log_are_told(gateway, agent, name):
    held = agent.exec(name, "tee", "/tmp/mark", stdin=b"in\n")
    request = decide(gateway, name, "edit", "--", "sed", "s/in/o t/")

    assert (held.result().exit_code, held.result().stdout) == (0, "o t\n")
    assert "changed the command to: sed 's/in/o t/'" in held.result().stderr
    assert agent.exec(name, "cat", "/tmp/mark").result().exit_code == 1

    edited, freed = audited(gateway, name)
    assert (edited["id"], edited["decision"]) == (request["id"], "edited")
    assert "cat /tmp/*" in freed.values()


def test_no_answer_in_time_means_no(gateway, agent):
    name = guarded(gateway, "--approval-timeout", "200ms")
    result = agent.exec(name, "true").result()
    assert result.exit_code == 126
    assert "in time" in result.stderr

    [approval] = audited(gateway, name)
    [expiry] = [r for r in records(gateway, "--sandbox", name) if r["action"] == "ExpireApproval"]
    assert approval["decision"] == "expired"
    assert (expiry["caller"], expiry["arguments"]) == ("", [f"id={approval['id']}"])
    with refused(StatusCode.FAILED_PRECONDITION, "expired"):
        call(gateway.channel(), "DecideApproval", id=approval["id"], decision=1)


def test_a_wrong_decision_is_refused_and_changes_nothing(gateway, agent, name):
    held = agent.exec(name, "echo", "ran")
    known, channel = request_of(gateway, name)["id"], gateway.channel()

    with refused(StatusCode.NOT_FOUND, "nothing", "approval list"):
        call(channel, "DecideApproval", id="nothing", decision=1)
    wrong = [{}, {"decision": 4}, {"decision": 9}, {"decision": 2}]
    wrong += [{"decision": 1, "command": ["ls"]}, {"decision": 3, "reason": "x" * 4097}]
    for fields in wrong:
        with refused(StatusCode.INVALID_ARGUMENT):
            call(channel, "DecideApproval", id=known, **fields)
    assert gateway.cli("approval", "edit", known, check=False).returncode == 2

    gateway.cli("approval", "approve", known)
    assert held.result().stdout == "ran\n"
    for second in (["approve"], ["reject"], ["edit", "--", "ls"]):
        result = gateway.cli("approval", second[0], known, *second[1:], check=False)
        assert result.returncode == 1
        assert "already decided: it was approved" in result.stderr


def test_a_retry_picks_up_its_own_decision_once_across_kills(new_gateway):
    gateway = new_gateway().start()
    agent, other = Agent(gateway), Agent(gateway)
    name = guarded(gateway)
    count = ["sh", "-c", "echo >> /tmp/runs; wc -l < /tmp/runs"]
    variables = {f"V{number}": "1" for number in range(20)}

    cut = agent.exec(name, *count, env=variables)
    first = request_of(gateway, name)
    gateway.kill()
    assert cut.exception().code() == StatusCode.UNAVAILABLE
    gateway.start()
    assert decide(gateway, name, "approve") == first
    gateway.kill()
    gateway.start()

    for caller, options in (
        (other, {"env": variables}),
        (agent, {"env": variables | {"V1": "2"}}),
        (agent, {"env": variables, "stdin": b"x"}),
        (agent, {"env": variables, "workdir": "/tmp"}),
    ):
        unlike = caller.exec(name, *count, **options)
        decide(gateway, name, "reject")
        assert unlike.result().exit_code == 126

    assert agent.exec(name, *count, env=dict(reversed(variables.items()))).result().stdout == "1\n"
    gateway.kill()
    gateway.start()
    assert "already decided" in gateway.cli("approval", "reject", first["id"], check=False).stderr

    again = agent.exec(name, *count, env=variables)
    assert decide(gateway, name, "approve")["id"] != first["id"]
    assert again.result().stdout == "2\n"


def test_a_caller_that_gave_up_joins_the_same_request(gateway, agent, name):
    assert agent.exec(name, "id", deadline=2).exception().code() == StatusCode.DEADLINE_EXCEEDED
    first = request_of(gateway, name)

    retry = agent.exec(name, "id")
    wait_until(lambda: logs(gateway, name).count(first["id"]) == 2, "the retry waits")
    assert decide(gateway, name, "reject", "--reason", "no") == first
    assert retry.result().exit_code == 126


def test_a_stopping_gateway_does_not_wait_for_an_approver(new_gateway):
    gateway = new_gateway("--drain-seconds", "600").start()
    name = guarded(gateway)
    held = Agent(gateway).exec(name, "true")
    request = request_of(gateway, name)

    gateway.restart()
    assert "it has not run" in held.exception().details()
    assert waiting(gateway, name) == [request]


@pytest.mark.parametrize("verb", ["stop", "delete"])
def test_a_caller_is_told_if_its_sandbox_goes(gateway, agent, name, verb):
    held = agent.exec(name, "true")
    request_of(gateway, name)
    gateway.cli("sandbox", verb, name)
    assert held.exception().code() == StatusCode.FAILED_PRECONDITION
    assert len(waiting(gateway, name)) == (verb == "stop")


def test_watch_shows_what_waits_and_then_each_new_request(gateway, agent, name):
    agent.exec(name, "echo", "1")
    request_of(gateway, name)

    command = [gateway.bin / "openshell", "approval", "watch", "--sandbox", name, "-o", "json"]
    with subprocess.Popen(command, env=gateway.env, stdout=subprocess.PIPE) as watch:
        try:
            for number in (1, 2, 3):
                assert json.loads(watch.stdout.readline())["command"] == ["echo", str(number)]
                agent.exec(name, "echo", str(number + 1))
        finally:
            watch.kill()


def test_a_command_cannot_disguise_itself_to_the_approver(gateway, agent, name):
    trick = "\x1b[2K\r\u009b\u202e\nRequest 0"
    script = b"ls \\x1b\n#\x00\xff\rrm -r /\n"
    agent.exec(name, "ls", "a b", "", trick, stdin=script, env={"A": trick}, workdir=trick)

    request = request_of(gateway, name)
    assert request["command"] == ["ls", "a b", "", trick]
    assert (request["stdin"], base64.b64decode(request["stdin_base64"])) == (None, script)

    page = gateway.cli("approval", "list", "--sandbox", name, text=False).stdout.decode("ascii")
    lines = page.split("\n")
    assert all(line.isprintable() for line in lines)
    assert [line for line in lines if line.startswith("Request")] == [f"Request {request['id']}"]
    assert lines[-4:] == [r"    | ls \x1b", r"    ! #\x00\xff\x0drm -r /", "", ""]

    [quoted] = (line.removeprefix("  Command: ") for line in lines if "Command: " in line)
    words = programs.run(["bash", "-c", rf"printf '%s\0' {quoted}"], text=False).stdout
    assert words.decode().split("\0")[:-1] == request["command"]


@pytest.mark.parametrize("role", ["user", "admin"])
def test_the_cli_shows_a_piped_script_to_the_approver(gateway, agent, name, role):
    cli = agent.cli if role == "user" else gateway.cli
    held = later(cli, "sandbox", "exec", "-n", name, "--", "sh", input="echo hi\n")

    request = decide(gateway, name, "approve")
    assert (request["stdin"], request["streamed"]) == ("echo hi\n", False)
    assert held.result().stdout == "hi\n"


def test_a_user_at_a_terminal_can_ask_too(gateway, agent, name):
    command = [
        gateway.bin / "openshell",
        "sandbox",
        "exec",
        "-n",
        name,
        "--",
        "expr",
        "6",
        "*",
        "7",
    ]
    with Terminal(command, agent.env) as terminal:
        assert decide(gateway, name, "approve")["streamed"] is False
        terminal.expect("42")
        assert terminal.wait() == 0


def test_an_admin_can_leave_a_shell_that_waits_or_use_it_once_approved(gateway, name):
    command = [gateway.bin / "openshell", "sandbox", "connect", name]
    with Terminal(command, gateway.env) as terminal:
        terminal.expect("wait for approval")
        request_of(gateway, name)
        terminal.type("\x03")
        assert terminal.wait() != 0

    with Terminal(command, gateway.env) as terminal:
        decide(gateway, name, "approve")
        terminal.expect("$ ")
        terminal.type("exit 7\r")
        assert terminal.wait() == 7


@pytest.mark.parametrize("release", programs.RELEASES_WITH_CLI)
def test_older_sdks_and_clis_are_held_too(gateway, name, release):
    held = later(gateway.python, release, OLDER_EXEC, name)
    assert decide(gateway, name, "reject", "--reason", "too old")["stdin"] == "id"
    assert held.result() == [126, "nacre: the command was rejected by admin: too old\n"]

    held = later(gateway.cli, "sandbox", "exec", "-n", name, "--", "echo", "hi", release=release)
    decide(gateway, name, "approve")
    assert held.result().stdout == "hi\n"


def test_what_waits_is_bounded(gateway, agent, name):
    large = agent.exec(name, "cat", stdin=bytes(1 << 20)).exception()
    assert (large.code(), "1 MiB" in large.details()) == (StatusCode.RESOURCE_EXHAUSTED, True)

    request = {"workspace_scope": SCOPE, "sandbox": name, "command": ["true"]}
    calls = [gateway.stub.ExecSandbox(pb.ExecSandboxRequest(**request)) for _ in range(64)]
    wait_until(lambda: len(waiting(gateway, name)) == len(calls), "all of them wait")
    assert "limit of 64" in agent.exec(name, "false").exception().details()
