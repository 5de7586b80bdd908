"""The health and metrics ports."""

import contextlib
import json
import os
import resource
import socket

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused
from harness.gateway import SCOPE, Gateway, wait_until
from harness.lifecycle import stop
from harness.monitoring import fetch, metric, samples
from harness.ports import free_ports

REQUESTS = "openshell_server_grpc_requests_total"
DURATION = "openshell_server_grpc_request_duration_seconds"


@pytest.fixture(scope="module")
def gateway():
    health, metrics = free_ports(2)
    env = {"OPENSHELL_METRICS_PORT": str(metrics)}
    with contextlib.closing(Gateway(f"--health-port={health}", env=env)) as gateway:
        gateway.health, gateway.metrics = health, metrics
        yield gateway.start()


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def test_a_gateway_that_serves_is_alive_and_ready(gateway):
    status, body = fetch(gateway.health, "/readyz?verbose")

    assert (status, json.loads(body)["checks"]) == (200, {"database": {"status": "healthy"}})
    assert fetch(gateway.health, "/health") == (status, body)
    assert fetch(gateway.health, "/healthz") == (200, "")
    assert fetch(gateway.health, "/readyz", "HEAD") == (200, "")
    assert metric(gateway.metrics, "openshell_server_readiness_database_healthy") == 1


def test_each_port_serves_only_its_own_pages(gateway):
    assert fetch(gateway.metrics, "/healthz") == (404, "this port serves /metrics\n")
    assert fetch(gateway.health, "/metrics")[0] == fetch(gateway.health, "/healthzz")[0] == 404
    assert fetch(gateway.health, "/healthz", "POST")[0] == 405


def test_calls_are_counted_by_method_and_status(gateway, sandbox):
    execs = {"method": "ExecSandbox", "code": "0"}

    sandbox.exec(["sleep", "0.03"])
    with refused(StatusCode.NOT_FOUND, "absent"):
        gateway.stub.GetSandbox(pb.GetSandboxRequest(workspace_scope=SCOPE, name="absent"))
    with refused(StatusCode.UNIMPLEMENTED, "does not implement"):
        gateway.channel().unary_unary('/made.Up/Me"thod')(b"")

    wait_until(lambda: metric(gateway.metrics, "nacre_grpc_open_calls") == 0, "all have ended")
    assert metric(gateway.metrics, REQUESTS, **execs) == 1
    assert metric(gateway.metrics, REQUESTS, method="GetSandbox", code="5") == 1
    assert metric(gateway.metrics, REQUESTS, method="unknown", code="12") == 1
    assert metric(gateway.metrics, f"{DURATION}_sum", **execs) >= 0.03
    assert metric(gateway.metrics, f"{DURATION}_bucket", le="0.025", **execs) == 0
    assert metric(gateway.metrics, f"{DURATION}_bucket", le="600", **execs) == 1


def test_sandboxes_are_counted_by_phase_and_no_series_comes_twice(gateway, sandbox):
    assert metric(gateway.metrics, "nacre_sandboxes", phase="READY") == 1
    stop(gateway, sandbox)

    assert metric(gateway.metrics, "nacre_sandboxes", phase="READY") == 0
    assert metric(gateway.metrics, "nacre_sandboxes", phase="STOPPED") == 1
    assert metric(gateway.metrics, "process_resident_memory_bytes") > 1 << 20

    series = [(sample.name, *sample.labels.items()) for sample in samples(gateway.metrics)]
    assert len(series) == len(set(series))


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET /healthz HTTP/1.0\r\n\r\n", b"200"),
        (b"\x16\x03\x01 not HTTP\r\n\r\n", b"400"),
        (b"GET /healthz HTTP/1.1\r\nPadding: " + b"x" * 20000, b"431"),
        (b"\r\n" * 10000, b"431"),
    ],
    ids=["old", "garbage", "long", "blank"],
)
def test_an_odd_request_gets_an_answer(gateway, sent, status):
    with connect(gateway.health) as client:
        client.sendall(sent)

        assert client.makefile("rb").read().split()[1] == status


@pytest.mark.slow
def test_stalled_clients_keep_no_probe_out_and_are_dropped(gateway):
    with contextlib.ExitStack() as held:
        stalled = [held.enter_context(connect(gateway.health)) for _ in range(100)]

        assert fetch(gateway.health, "/healthz")[0] == 200
        assert [client.recv(1) for client in stalled] == [b""] * 100


def test_a_gateway_that_turns_clients_away_still_answers_probes(gateway):
    pid = gateway.process.pid
    few = 2 * len(os.listdir(f"/proc/{pid}/fd")) + 40
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)

    with contextlib.ExitStack() as held:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (few, usual[1]))
        held.callback(resource.prlimit, pid, resource.RLIMIT_NOFILE, usual)
        for _ in range(few):
            held.enter_context(connect(gateway.port))
        wait_until(lambda: "too many files are open" in gateway.log, "it has run out")

        assert fetch(gateway.health, "/healthz")[0] == 200
        assert metric(gateway.metrics, "process_max_fds") == few


def test_a_port_that_is_taken_is_named(gateway, new_gateway):
    log = new_gateway(f"--metrics-port={gateway.health}").fail_to_start()

    assert f"--metrics-port: cannot listen on 127.0.0.1:{gateway.health}" in log
