"""Running a command: what reaches it, how it ends, and what it leaves behind."""

import hashlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2_grpc

from harness.calls import Output, exec_request, refused, sh
from harness.gateway import wait_until
from harness.processes import (
    resident_bytes,
    sleepers,
    start_sleeper,
    supervisor_of,
    unique_seconds,
)

pytestmark = pytest.mark.every_driver

MIB = 1 << 20
AWKWARD = "a\nb\r 'c' \"d\" $(touch m) `touch m` ; * \\ %s é 🐚 " + "".join(map(chr, range(1, 32)))


def test_stdout_and_stderr_are_kept_apart(sandbox):
    result = sandbox.exec(["sh", "-c", "echo out; echo err >&2"])

    assert (result.exit_code, result.stdout, result.stderr) == (0, "out\n", "err\n")


def test_arguments_workdir_and_variables_arrive_unchanged(sandbox):
    folder = f"/tmp/{AWKWARD}"

    assert sandbox.exec(["printf", "[%s]", AWKWARD, "", "-x"]).stdout == f"[{AWKWARD}][][-x]"
    assert sandbox.exec(["printenv", "V"], env={"V": AWKWARD}).stdout == AWKWARD + "\n"
    assert sandbox.exec(["mkdir", folder]).exit_code == 0
    assert sandbox.exec(["pwd"], workdir=folder).stdout == folder + "\n"
    assert sh(sandbox, "find /sandbox /tmp -name m") == ""


def test_a_builtin_runs_and_its_arguments_stay_text(sandbox):
    assert sandbox.exec(["command", "printf", "%s", AWKWARD]).stdout == AWKWARD
    assert sandbox.exec(["exit", "7"]).exit_code == 7
    assert sh(sandbox, "find /sandbox /tmp -name m") == ""


def test_every_byte_passes_through_stdin_and_stdout(stub, sandbox):
    data = bytes(range(256)) * 4096

    output = Output(stub.ExecSandbox(exec_request(sandbox, "cat", stdin=data))).finish()

    assert output.stdout == data


def test_an_argument_of_100_kb_arrives(sandbox):
    assert sandbox.exec(["sh", "-c", 'printf %s "$0" | wc -c', "x" * 100_000]).stdout == "100000\n"


def test_an_argument_past_the_kernels_limit_is_refused_with_the_limit(sandbox):
    with refused(StatusCode.INVALID_ARGUMENT, str(128 * 1024 - 1), "stdin"):
        sandbox.exec(["echo", "x" * 128 * 1024])


@pytest.mark.parametrize("size", [0, 2 * MIB, 48 * MIB, 64 * MIB - 1024])
def test_all_of_stdin_arrives(sandbox, size):
    assert sandbox.exec(["wc", "-c"], stdin=b"x" * size).stdout == f"{size}\n"


def test_stdin_past_the_limit_is_refused_with_the_limit(sandbox):
    with refused(StatusCode.RESOURCE_EXHAUSTED, str(64 * MIB)):
        sandbox.exec(["wc", "-c"], stdin=b"x" * 65 * MIB)


def test_a_command_need_not_read_its_stdin(sandbox):
    assert sandbox.exec(["head", "-c1"], stdin=b"x" * 8 * MIB).stdout == "x"


def test_a_script_comes_on_stdin(sandbox):
    script = b"for n in 1 2\ndo\n  cat <<END\nline $n\nEND\ndone\n"

    assert sandbox.exec(["bash", "-s"], stdin=script).stdout == "line 1\nline 2\n"


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no-such-program"], 127),
        (["/no/such/program"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_exit_codes_are_a_shells(sandbox, command, code):
    result = sandbox.exec(command)

    assert result.exit_code == code
    if code in (126, 127):
        assert command[0] in result.stderr


@pytest.mark.parametrize(
    ("command", "fields", "culprit"),
    [
        ([], {}, "command"),
        (["echo", "a\0b"], {}, "command"),
        (["true"], {"workdir": "/tmp\0"}, "workdir"),
        (["true"], {"environment": {"A=B": "c"}}, "environment"),
        (["true"], {"environment": {"OPENSHELL_SANDBOX": "c"}}, "OPENSHELL_"),
        (["true"], {"execution_timeout": {"seconds": -1}}, "timeout"),
    ],
)
def test_a_bad_request_is_refused(stub, sandbox, command, fields, culprit):
    with refused(StatusCode.INVALID_ARGUMENT, culprit):
        list(stub.ExecSandbox(exec_request(sandbox, *command, **fields)))


def test_nothing_runs_in_a_missing_workdir(sandbox):
    result = sandbox.exec(["echo", "ran"], workdir="/no/such/folder")

    assert result.exit_code != 0
    assert (result.stdout, "/no/such/folder" in result.stderr) == ("", True)


def test_the_users_startup_files_do_not_run(sandbox):
    sh(sandbox, "for f in .bash_profile .bashrc .profile; do echo 'echo X' >~/$f; done")

    for command in (["true"], [":"]):
        result = sandbox.exec(command)
        assert (result.exit_code, result.stdout, result.stderr) == (0, "", "")


def start_tree(stub, sandbox, **fields):
    """Starts a command with a child in a session of its own, and waits until both run."""
    seconds = unique_seconds()
    script = f"echo a; setsid sleep {seconds} & sleep {seconds}"
    output = Output(stub.ExecSandbox(exec_request(sandbox, "sh", "-c", script, **fields)))
    return output.expect(b"a\n"), seconds


def test_a_timeout_kills_the_whole_tree_and_nothing_else(stub, sandbox):
    bystander, _ = start_sleeper(sandbox)
    started = time.monotonic()

    output, seconds = start_tree(stub, sandbox, execution_timeout={"seconds": 1})
    output.finish()

    assert (output.stdout, output.exit_code) == (b"a\n", 124)
    assert 1 <= time.monotonic() - started < 10
    wait_until(lambda: not sleepers(seconds), "the tree is gone", timeout=5)
    assert sleepers(bystander)


def test_a_lost_caller_kills_the_whole_tree_and_nothing_else(gateway, sandbox):
    bystander, _ = start_sleeper(sandbox)
    channel = gateway.channel()
    _output, seconds = start_tree(openshell_pb2_grpc.OpenShellStub(channel), sandbox)
    wait_until(lambda: len(sleepers(seconds)) == 2, "both run")

    channel.close()

    wait_until(lambda: not sleepers(seconds), "the tree is gone")
    assert sleepers(bystander)


def test_a_background_child_neither_holds_the_call_nor_suffers_for_writing(sandbox):
    child = "read _ <go; head -c 4000000 /dev/zero && echo more >&2 && echo survived >done"
    sh(sandbox, "mkfifo go done")

    assert sh(sandbox, f"({child}) & echo hi", timeout_seconds=20) == "hi\n"
    assert sh(sandbox, "echo >go; cat done", timeout_seconds=20) == "survived\n"


def test_a_client_that_pauses_near_the_end_gets_every_byte(stub, sandbox):
    digest = sh(sandbox, f"head -c {64 * MIB} /dev/urandom | tee data | sha256sum").split()[0]
    output = Output(stub.ExecSandbox(exec_request(sandbox, "cat", "data")))

    output.read_until(lambda: len(output.stdout) > 62 * MIB)
    time.sleep(5)
    output.finish()

    assert (hashlib.sha256(output.stdout).hexdigest(), output.exit_code) == (digest, 0)


def test_a_stalled_client_holds_up_its_own_command_only(gateway, sandbox):
    before = resident_bytes(gateway.process.pid)
    stub = openshell_pb2_grpc.OpenShellStub(gateway.channel())
    call = stub.ExecSandbox(exec_request(sandbox, "sh", "-c", "echo $$; exec cat /dev/zero"))
    pid = int(Output(call).expect(b"\n").stdout.partition(b"\n")[0])

    # Both looks find it asleep, and with no processor time spent between them.
    stalled = f'a=$(cat /proc/{pid}/stat); sleep 0.3; [ "$a" = "$(cat /proc/{pid}/stat)" ]'
    wait_until(lambda: sandbox.exec(["sh", "-c", stalled]).exit_code == 0, "the command stalls")

    assert resident_bytes(gateway.process.pid) - before < 48 * MIB
    call.cancel()


def test_commands_at_once_keep_their_own_streams(sandbox):
    def echo(number):
        result = sandbox.exec(["sh", "-c", f"cat; exit {number}"], stdin=b"%d," % number * 9000)
        return result.exit_code == number and result.stdout == f"{number}," * 9000

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(echo, range(100)))


def test_a_lost_supervisor_is_unavailable_and_not_an_exit_code(stub, sandbox):
    supervisor = supervisor_of(sandbox)
    request = exec_request(sandbox, "sh", "-c", "echo a; sleep 30")
    output = Output(stub.ExecSandbox(request, timeout=20)).expect(b"a")

    os.kill(supervisor, signal.SIGKILL)

    with refused(StatusCode.UNAVAILABLE):
        output.finish()
    assert output.exit_code is None
