"""Messages that no client would send get a quick, clear status, and the gateway serves on."""

import random
import socket

import grpc
import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused
from harness.gateway import SCOPE, WORKSPACE

SERVICE = pb.DESCRIPTOR.services_by_name["OpenShell"]
MIB = 1 << 20


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


IN_DEFAULT = field(7, SCOPE.SerializeToString())


def nested_struct(depth):
    struct = b""
    for _ in range(depth):
        struct = field(1, field(1, b"k") + field(2, field(5, struct)))
    return struct


@pytest.fixture
def send(gateway):
    """Sends bytes as the messages of a call, and returns the replies."""
    channel = gateway.channel()

    def send(method, *messages):
        path = method if "/" in method else f"/{SERVICE.full_name}/{method}"
        return list(channel.stream_stream(path)(iter(messages), timeout=10))

    yield send
    assert gateway.client.list_all(workspace=WORKSPACE) == []


MALFORMED = {
    "a length past the end": b"\x12\x7fabc",
    "a length of 2**63": b"\x12" + varint(1 << 63),
    "an endless number": b"\x28" + b"\xff" * 20,
    "field zero": b"\x00\x00",
    "no such wire type": b"\x17",
    "a number for a message": b"\x08\x01",
    "bad UTF-8": field(2, b"\xff\xfe"),
    "NUL in a name": field(2, b"good\0evil"),
    "a cut inner message": field(1, b"\x32\x05a"),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_message_is_invalid(send, fault):
    with refused(StatusCode.INVALID_ARGUMENT):
        send("CreateSandbox", IN_DEFAULT + MALFORMED[fault])


def test_deep_nesting_is_invalid(send):
    resources = field(1, field(6, field(7, nested_struct(10_000))))

    with refused(StatusCode.INVALID_ARGUMENT, "nest"):
        send("CreateSandbox", IN_DEFAULT + resources)


def test_a_message_past_64_mib_is_refused(send):
    with refused(StatusCode.RESOURCE_EXHAUSTED, str(64 * MIB)):
        send("CreateSandbox", field(2, b"n" * 64 * MIB))


def test_a_small_message_cannot_unpack_into_a_huge_one(send):
    empty_service_exposures = field(9, b"") * 4 * MIB

    with pytest.raises(grpc.RpcError) as caught:
        send("CreateSandbox", IN_DEFAULT + empty_service_exposures)

    assert caught.value.code() in (StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED)


def test_a_call_with_no_message_is_invalid(send):
    with refused(StatusCode.INVALID_ARGUMENT):
        send("GetSandbox")


@pytest.mark.parametrize(
    "method",
    [
        "SubmitPolicyAnalysis",
        "ConnectSupervisor",
        "PeerRelay",
        "NoSuchMethod",
        "/no.such.Service/X",
    ],
)
def test_what_is_not_built_is_unimplemented(send, method):
    with refused(StatusCode.UNIMPLEMENTED, method.rpartition("/")[2]):
        send(method, b"")


def test_every_method_answers_an_empty_or_random_message(new_gateway):
    channel = new_gateway().start().channel()
    noise = random.Random(1)
    bad_signs = (StatusCode.UNKNOWN, StatusCode.INTERNAL, StatusCode.UNAVAILABLE)

    for method in SERVICE.methods:
        call = channel.stream_stream(f"/{SERVICE.full_name}/{method.name}")
        for size in (0, 2, 4, 8, 64):
            try:
                list(call(iter([noise.randbytes(size)]), timeout=10))
            except grpc.RpcError as error:
                assert error.code() not in (*bad_signs, StatusCode.DEADLINE_EXCEEDED), method.name
                assert error.details(), method.name


def test_metadata_may_hold_a_large_token(stub):
    reply = stub.Health(pb.HealthRequest(), metadata=[("x-token", "t" * 16_000)])

    assert reply.status == pb.SERVICE_STATUS_HEALTHY


def test_noise_and_silence_on_the_port_harm_nobody(gateway):
    address = ("127.0.0.1", gateway.port)

    with socket.create_connection(address), socket.create_connection(address) as noisy:
        noisy.sendall(b"GET / HTTP/1.1\r\n\r\n" + random.Random(1).randbytes(4096))

        assert gateway.client.health().status == pb.SERVICE_STATUS_HEALTHY
