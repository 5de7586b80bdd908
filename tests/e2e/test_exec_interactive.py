"""The streaming exec, with and without a terminal."""

from zlib import crc32

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import Interactive, Output, exec_request, refused, sh
from harness.gateway import wait_until
from harness.processes import sleepers, unique_seconds

pytestmark = pytest.mark.every_driver


@pytest.fixture
def start(stub, sandbox):
    return lambda script, **fields: Interactive(
        stub, exec_request(sandbox, "bash", "-c", script, **fields)
    )


def test_a_command_ends_while_its_input_is_still_open(start):
    with start("echo hi") as call:
        call.finish()

    assert (call.stdout, call.exit_code) == (b"hi\n", 0)


@pytest.mark.parametrize("tty", [False, True])
def test_input_is_live(start, tty):
    with start('while read -r line && [ "$line" ]; do echo "got $line"; done', tty=tty) as call:
        for word in (b"one", b"two"):
            call.send(stdin=word + b"\n")
            call.expect(b"got " + word)
        call.send(stdin=b"\n")

        assert call.finish().exit_code == 0


def test_without_a_terminal_stderr_is_separate(start):
    with start("[ -t 0 ] || [ -t 1 ] || echo pipes; echo err >&2") as call:
        call.finish()

    assert (call.stdout, call.stderr) == (b"pipes\n", b"err\n")


def test_a_terminal_is_all_three_streams(start):
    with start("[ -t 0 ] && [ -t 1 ] && echo err >&2; echo own >/dev/tty", tty=True) as call:
        call.finish()

    assert (call.stdout, call.stderr) == (b"err\r\nown\r\n", b"")


def test_the_plain_call_obeys_the_terminal_flag_too(stub, sandbox):
    request = exec_request(sandbox, "stty", "size", tty=True, cols=91, rows=17)

    assert Output(stub.ExecSandbox(request)).finish().stdout == b"17 91\r\n"


def test_a_terminal_can_be_resized(start):
    script = "trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.05; done"
    with start(script, tty=True, cols=100, rows=30) as call:
        call.expect(b"30 100")
        call.send(resize={"cols": 120, "rows": 40})
        call.expect(b"40 120")


def test_control_c_interrupts(start):
    with start("echo ready; exec sleep 300", tty=True) as call:
        call.expect(b"ready")
        call.send(stdin=b"\x03")

        assert call.finish().exit_code == 130


def test_input_and_output_may_be_longer_than_any_one_request(stub, sandbox):
    chunks = [bytes([number]) * (1 << 20) for number in range(80)]

    def inputs():
        yield pb.ExecSandboxInput(start=exec_request(sandbox, "cat", stdin=b"first"))
        yield from (pb.ExecSandboxInput(stdin=chunk) for chunk in chunks)

    output = Output(stub.ExecSandboxInteractive(inputs())).finish()

    assert crc32(output.stdout) == crc32(b"".join([b"first", *chunks]))


def test_a_cancelled_call_is_not_the_end_of_input(start, sandbox):
    seconds = unique_seconds()
    with start(f"sleep {seconds} & cat; echo >complete") as call:
        call.send(stdin=b"half")
        call.expect(b"half")
        wait_until(lambda: sleepers(seconds), "the child runs")

    wait_until(lambda: not sleepers(seconds), "the tree is gone")
    assert "complete" not in sh(sandbox, "ls")


@pytest.mark.parametrize("inputs", [[], [pb.ExecSandboxInput(stdin=b"x")]])
def test_the_first_message_must_be_the_start(stub, inputs):
    with refused(StatusCode.INVALID_ARGUMENT):
        list(stub.ExecSandboxInteractive(iter(inputs), timeout=20))
