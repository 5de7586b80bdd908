"""A supervisor that lies on the link harms its own sandbox at most."""

import contextlib
import functools
import os
import random
import signal
import socket
import struct
import threading

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import Interactive, Output, exec_request, refused, sh
from harness.gateway import WORKSPACE, wait_until
from harness.liar import GREETING, Liar, frame, up
from harness.processes import descriptors_of, egresses, is_stopped
from harness.services import Site, expose, start_web
from harness.tunnels import Tunnel

MAX_MESSAGE = 512 * 1024


def state_of(gateway, sandbox):
    return gateway.client.get(sandbox.sandbox.name, workspace=WORKSPACE)


@pytest.fixture
def bystander(stub, shared):
    """A command in another sandbox, which must run undisturbed through the test."""
    with Interactive(stub, exec_request(shared, "cat")) as command:
        command.send(stdin=b"before ")
        command.expect(b"before ")
        yield

        command.send(stdin=b"after")
        command.end_input()
        assert (command.finish().exit_code, command.stdout) == (0, b"before after")


@pytest.fixture
def victim(gateway, bystander):
    before = descriptors_of(gateway)
    sandbox = gateway.create()
    yield sandbox

    sandbox.delete()
    wait_until(lambda: descriptors_of(gateway) <= before, "its descriptors are closed")
    gateway.check_sanitizers()


@pytest.fixture
def newcomer(gateway, victim):
    with contextlib.closing(Liar(gateway, victim)) as liar:
        yield liar


@pytest.fixture
def liar(gateway, victim, newcomer):
    newcomer.get_ready()
    wait_until(lambda: state_of(gateway, victim).phase == pb.SANDBOX_PHASE_READY, "it is believed")
    return newcomer


@pytest.fixture
def junk():
    """A descriptor that is not a socket."""
    with open(os.devnull) as file:
        yield file.fileno()


def check_dropped(gateway, victim, liar, words):
    liar.wait_for_hang_up()
    wait_until(lambda: state_of(gateway, victim).phase == pb.SANDBOX_PHASE_ERROR, "it has failed")
    assert words in str(state_of(gateway, victim).status.conditions)


def check_still_heard(liar):
    liar.send(up(lookup={"id": 77, "name": "example.invalid"}))
    while not (answer := liar.hear()[0]).HasField("lookup_answer"):
        pass
    assert (answer.lookup_answer.id, answer.lookup_answer.allowed) == (77, False)


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([{"ready": {}}], "out of turn"),
        ([{"hello": {"version": 99}}], "version 99"),
        ([GREETING, GREETING], "out of turn"),
        ([GREETING, {"outbound": {}}], "out of turn"),
        ([GREETING, {"ready": {}}, {"ready": {}}], "out of turn"),
        ([GREETING, {"ready": {}}, {"frozen": {}}], "out of turn"),
        ([GREETING, {"ready": {}}, {}], "out of turn"),
        ([{"failure": {"message": "%s%n" * 100_000}}], "%s%n"),
    ],
)
def test_messages_out_of_order_end_the_link(gateway, victim, newcomer, messages, words):
    newcomer.send(b"".join(up(**message) for message in messages))
    check_dropped(gateway, victim, newcomer, words)


@pytest.mark.parametrize(
    ("data", "descriptors", "words"),
    [
        pytest.param(b"\0\xff\xff\xff", 0, "over the limit", id="too large"),
        pytest.param(frame(b"\x32\x7f"), 0, "broke", id="a field longer than its message"),
        pytest.param(frame(b"\x3a\x03\x12\x01\xff"), 0, "UTF-8", id="bad text"),
        pytest.param(frame(b"", 1), 0, "lacks its 1 descriptors", id="a descriptor short"),
        pytest.param(frame(b"", 255), 1, "lacks its 255 descriptors", id="too many claimed"),
        pytest.param(frame(b"\x08\x63"), 4, "without a frame", id="unclaimed descriptors"),
    ],
)
def test_a_bad_frame_ends_the_link(gateway, victim, liar, junk, data, descriptors, words):
    with contextlib.suppress(ConnectionError):
        for _ in range(10):
            liar.send(data, [junk] * descriptors)
    check_dropped(gateway, victim, liar, words)


def test_the_streams_of_other_sandboxes_are_out_of_reach(liar, junk):
    for stream in [*range(1, 200), 2**64 - 1]:
        liar.send(up(1, stream=stream, exit={"code": 66}), [junk])
    check_still_heard(liar)


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ({"dialled": {}}, StatusCode.INTERNAL),
        ({"failure": {"code": 0, "message": "fine"}}, StatusCode.UNKNOWN),
        ({"failure": {"code": 16, "message": "log in again"}}, StatusCode.UNKNOWN),
    ],
)
def test_a_wrong_answer_fails_only_its_call(stub, victim, liar, answer, code):
    output = Output(stub.ExecSandbox(exec_request(victim, "true")))
    liar.send(up(stream=liar.hear()[0].stream, **answer) * 2)

    with refused(code):
        output.finish()
    check_still_heard(liar)


def test_an_exit_ends_the_call_though_the_pipes_stay_open(stub, victim, liar):
    output = Output(stub.ExecSandbox(exec_request(victim, "true")))
    request, (_, stdout, _) = liar.hear()
    os.write(stdout, b"words")
    liar.send(b"".join(up(stream=request.stream, exit={"code": code}) for code in (3, 4)))

    assert (output.finish().exit_code, output.stdout) == (3, b"words")


@pytest.mark.parametrize("count", [0, 1, 2])
def test_what_is_not_one_socket_is_neither_forwarded_nor_let_out(
    gateway, stub, victim, liar, junk, count
):
    with Tunnel(stub, victim, port=80) as tunnel:
        liar.send(up(count, stream=liar.hear()[0].stream, dialled={}), [junk] * count)
        with refused(StatusCode.UNAVAILABLE, "no socket"):
            tunnel.receive()

    liar.send(up(count, outbound={"host": "example.invalid", "port": 443}), [junk] * count)
    check_still_heard(liar)
    assert not egresses(gateway)


def test_random_bytes_end_the_link(gateway, victim, liar):
    with contextlib.suppress(ConnectionError):
        liar.send(random.Random(1).randbytes(2 * MAX_MESSAGE))
    check_dropped(gateway, victim, liar, "broke")


def test_half_a_frame_holds_up_nobody(shared, liar):
    liar.send(frame(bytes(MAX_MESSAGE))[:-1])
    assert sh(shared, "echo here") == "here\n"


def lingering_connection(deaf):
    """Whoever closes it last waits for an hour."""
    stuffed = socket.create_connection(deaf.getsockname())
    with contextlib.suppress(BlockingIOError):
        while True:
            stuffed.send(bytes(1 << 20), socket.MSG_DONTWAIT)
    stuffed.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return stuffed


@pytest.mark.parametrize("place", [0, 10], ids=["claimed", "one too many"])
def test_a_socket_that_is_set_to_linger_holds_up_nobody(gateway, shared, liar, junk, place):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        with lingering_connection(deaf) as stuffed:
            gateway.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: is_stopped(gateway.process.pid), "the gateway has stopped")
            liar.send(up(1, stream=99, exit={}), [junk] * place + [stuffed.fileno()])
        gateway.process.send_signal(signal.SIGCONT)

        call = gateway.stub.ExecSandbox(exec_request(shared, "true"), timeout=30)
        assert Output(call).finish().exit_code == 0


def test_nor_does_it_hold_up_anothers_service(new_gateway):
    gateway = new_gateway().start()
    good, bad = gateway.create(), gateway.create()
    site = Site(expose(gateway.stub, good, start_web(good)).url)
    trap = Site(expose(gateway.stub, bad, 8080).url)

    with (
        contextlib.closing(Liar(gateway, bad)) as liar,
        socket.create_server(("127.0.0.1", 0)) as deaf,
    ):
        liar.get_ready()
        wait_until(lambda: state_of(gateway, bad).phase == pb.SANDBOX_PHASE_READY, "it is ready")

        with trap.dial() as visitor:
            visitor.sendall(f"GET / HTTP/1.1\r\nHost: {trap.parts.netloc}\r\n\r\n".encode())
            dial, _ = liar.hear()
            with lingering_connection(deaf) as stuffed:
                liar.send(up(1, stream=dial.stream, dialled={}), [stuffed.fileno()])

            with deaf.accept()[0] as server:
                server.sendall(b"not HTTP\r\n\r\n")
                assert visitor.recv(4096).startswith(b"HTTP/1.1 502")
                assert site.fetch()[0] == 200


def sending(times=1, **message):
    data = functools.cache(lambda: up(**message) * times)
    return lambda liar: liar.send(data())


def send_connection(liar):
    near, far = socket.socketpair()
    with near, far:
        liar.send(up(1, outbound={"host": "example.invalid", "port": 443}), [far.fileno()])


FLOODS = {
    "unknown streams": sending(1000, stream=99, exit={}),
    "unread look-ups": sending(1000, lookup={"name": "example.invalid"}),
    "long names": sending(lookup={"name": "x" * 500_000}),
    "many fields": sending(outbound={"ancestors": [""] * 100_000}),
    "connections": send_connection,
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_holds_up_nobody(shared, liar, flood):
    rounds, is_over = threading.Semaphore(0), threading.Event()

    def pour():
        while not is_over.is_set():
            FLOODS[flood](liar)
            rounds.release()

    pourer = threading.Thread(target=pour)
    pourer.start()
    try:
        for _ in range(5):
            assert all(rounds.acquire(timeout=30) for _ in range(4))
            assert sh(shared, "echo here") == "here\n"
    finally:
        is_over.set()
        pourer.join()
