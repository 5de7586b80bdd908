"""The CLI's exec and connect: pipes, terminals and signals."""

import contextlib
import os
import random
import select
import signal
import subprocess

import pytest

from harness import programs
from harness.gateway import wait_until
from harness.processes import resident_bytes, sleepers, unique_seconds
from harness.terminal import Terminal

MIB = 1024 * 1024
SANDBOX = [programs.BIN / "openshell", "sandbox"]


@pytest.fixture
def execute(sandbox):
    return [*SANDBOX, "exec", "-n", sandbox.sandbox.name]


@contextlib.contextmanager
def running(gateway, *command, **streams):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    with subprocess.Popen(command, env=gateway.env, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_streams_status_and_flags(gateway, execute):
    flags = ["--workdir", "/tmp", "--env", "A=$(x) 'y'\n"]
    script = 'pwd; printf %s "$A$0" >&2; exit 42'
    command = [*execute, *flags, "sh", "-c", script, "--help"]
    result = programs.run(command, env=gateway.env, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (42, "/tmp\n", "$(x) 'y'\n--help")


def test_a_timeout_gives_124(gateway, execute):
    command = [*execute, "--timeout", "200ms", "sleep", "300"]
    assert programs.run(command, env=gateway.env, check=False).returncode == 124


def test_input_is_live_and_need_not_end(gateway, execute):
    with running(gateway, *execute, "sh", "-c", "echo hi; read a; echo $a") as process:
        assert process.stdout.readline() == b"hi\n"
        os.write(process.stdin.fileno(), b"there\n")
        assert process.stdout.read() == b"there\n"
        assert process.wait() == 0


def test_much_data_flows_both_ways_at_once(gateway, execute):
    data = random.Random(1).randbytes(80 * MIB)
    assert programs.run([*execute, "cat"], env=gateway.env, input=data, text=False).stdout == data


def test_a_stalled_reader_stops_the_command_in_bounded_memory(gateway, execute):
    with running(gateway, *execute, "cat") as process:
        process.stdin.raw.write(b"x")
        assert process.stdout.raw.read(1) == b"x"
        before = resident_bytes(process.pid)

        os.set_blocking(process.stdin.fileno(), False)
        sent = 0
        while select.select([], [process.stdin], [], 0.5)[1]:
            sent += process.stdin.raw.write(bytes(MIB)) or 0
            assert sent < 200 * MIB
        assert resident_bytes(process.pid) - before < 64 * MIB

        process.stdin.close()
        assert process.stdout.read() == bytes(sent)
        assert process.wait() == 0


def test_a_closed_stdout_ends_it_quietly(gateway, execute):
    seconds = unique_seconds()
    with running(gateway, *execute, "sh", "-c", f"sleep {seconds} & yes") as process:
        wait_until(lambda: sleepers(seconds), "the command runs")
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (128 + signal.SIGPIPE, b"")
    wait_until(lambda: not sleepers(seconds), "the command has ended")


def test_inherited_descriptors_stay_blocking(gateway, execute):
    (source, feed), (drain, sink) = os.pipe(), os.pipe()
    with running(gateway, *execute, "cat", stdin=source, stdout=sink):
        os.write(feed, b"x")
        assert os.read(drain, 1) == b"x"
        assert os.get_blocking(source)
        assert os.get_blocking(sink)
    for descriptor in (source, feed, drain, sink):
        os.close(descriptor)


def test_closed_standard_descriptors_are_harmless(gateway, execute):
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "-", *execute, "sh", "-c", "cat; echo a; exit 3"]
    assert programs.run(command, env=gateway.env, check=False).returncode == 3


def test_a_shell_gets_keys_and_the_window_size(gateway, sandbox):
    seconds = unique_seconds()
    with Terminal([*SANDBOX, "connect", sandbox.sandbox.name], gateway.env, (30, 100)) as terminal:
        terminal.expect("$ ")
        terminal.type("echo $TERM $(stty size)\r")
        terminal.expect("xterm 30 100")

        terminal.resize((40, 120))
        terminal.type("until [ \"$(stty size)\" = '40 120' ]; do :; done; echo $((6 * 7))\r")
        terminal.expect("42\r\n")

        terminal.type(f"sleep {seconds}\r")
        wait_until(lambda: sleepers(seconds), "the command runs")
        terminal.type("\x03")
        terminal.expect("$ ")
        terminal.type("exit\r")
        assert terminal.wait() == 128 + signal.SIGINT


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was(gateway, execute, number):
    with Terminal([*execute, "sh", "-c", "tty; sleep 300"], gateway.env) as terminal:
        terminal.expect("/dev/pts/")
        terminal.process.send_signal(number)
        assert terminal.wait() == -number


def test_no_tty_is_obeyed_and_ctrl_c_ends_the_command(gateway, execute):
    seconds = unique_seconds()
    command = [*execute, "--no-tty", "sh", "-c", f"tty; sleep {seconds}"]
    with Terminal(command, gateway.env) as terminal:
        terminal.expect("not a tty")
        wait_until(lambda: sleepers(seconds), "the command runs")
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT
    wait_until(lambda: not sleepers(seconds), "the command has ended")


def test_a_background_job_leaves_the_terminal_alone(gateway, execute):
    command = ["bash", "-mc", '"$@" & wait $!', "-", *execute, "sh", "-c", "cat; tty; true"]
    with Terminal(command, gateway.env) as terminal:
        terminal.expect("not a tty")
        assert terminal.wait() == 0


def test_an_interrupted_create_still_honours_no_keep(gateway):
    command = [*SANDBOX, "create", "--name", "brief", "--no-keep", "--", "sh", "-c", "echo up; cat"]
    with running(gateway, *command) as process:
        assert process.stdout.readline() == b"Created sandbox: brief\n"
        assert process.stdout.readline() == b"up\n"
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert "brief" not in gateway.cli("sandbox", "list").stdout


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(gateway, env, coloured):
    with Terminal([programs.BIN / "openshell", "status"], gateway.env | env) as terminal:
        assert terminal.wait() == 0
        assert (b"\x1b[32mConnected" in terminal.shown) == coloured


@pytest.mark.parametrize(
    ("number", "words"),
    [
        (signal.SIGKILL, "lost the connection"),
        pytest.param(signal.SIGSTOP, "has not answered for 35 s", marks=pytest.mark.long),
    ],
)
def test_a_lost_gateway_is_an_error(new_gateway, number, words):
    gateway = new_gateway().start()
    command = [*SANDBOX, "create", "--", "sh", "-c", "echo up; sleep 300"]
    with Terminal(command, gateway.env) as terminal:
        terminal.expect("up\r\n")
        gateway.process.send_signal(number)
        try:
            terminal.expect(words, timeout=45)
        finally:
            gateway.kill()
        assert terminal.wait() == 1
