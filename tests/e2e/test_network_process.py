"""The life of a sandbox's nacre-egress."""

import os
import resource
import signal
from pathlib import Path

import pytest

from harness.calls import Interactive, exec_request, sh
from harness.gateway import WORKSPACE, wait_until
from harness.network import allowing, status_of
from harness.processes import egresses

pytestmark = pytest.mark.local_and_docker

HOST = "api.example.com"
URL = f"https://{HOST}/"

# Makes a request on one connection for each line of input, with a context that is made once.
CLIENT = f"""
import http.client, socket, sys
connection = http.client.HTTPSConnection("{HOST}")
address = socket.gethostbyname("{HOST}")
connection._create_connection = lambda *_: socket.create_connection((address, 443))
print("ready", flush=True)
for line in sys.stdin:
    try:
        connection.request("GET", "/" + line.strip())
        print(connection.getresponse().read().decode(), flush=True)
    except OSError:
        connection.close()
        print("failed", line.strip(), flush=True)
"""


@pytest.fixture(scope="module", autouse=True)
def server(network):
    return network.serve(HOST)


@pytest.fixture
def gateway(network_gateway):
    yield network_gateway
    network_gateway.delete_sandboxes()
    wait_until(lambda: not egresses(network_gateway), "no egress is left")


def test_each_sandbox_that_connects_has_one_and_no_other_has(gateway):
    quiet, one, other = (gateway.create(spec=allowing(HOST)) for _ in range(3))
    sh(quiet, f"getent hosts {HOST}; getent hosts denied.example.com; curl -s localhost:1; true")
    assert egresses(gateway) == []

    sh(one, f"for i in $(seq 8); do curl -fsS {URL} & done; wait")
    assert len(egresses(gateway)) == 1
    assert status_of(other, URL) == 200
    assert len(egresses(gateway)) == 2

    authority = "cat $NODE_EXTRA_CA_CERTS"
    assert sh(one, authority) != sh(other, authority)


def test_it_goes_when_idle_and_comes_back(network, driver):
    gateway = network.gateway(driver, "--egress-idle-seconds", "1")
    sandbox = gateway.create(spec=allowing(HOST))

    for _ in range(2):
        assert status_of(sandbox, URL) == 200
        wait_until(lambda: not egresses(gateway), "the egress has gone")
    assert "nacre-egress" not in gateway.log


def test_its_death_ends_connections_and_a_new_one_serves_the_next(gateway):
    sandbox = gateway.create(spec=allowing(HOST))

    with Interactive(gateway.stub, exec_request(sandbox, "python3", "-c", CLIENT)) as client:
        client.send(stdin=b"one\n")
        client.expect(b"/one")

        [pid] = egresses(gateway)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not egresses(gateway), "it is reaped")

        client.send(stdin=b"two\nthree\n")
        client.expect(b"/three")
        assert b"failed two" in client.stdout


def test_without_the_program_there_is_no_network_and_retries_slow_down(network, driver, server):
    gateway = network.gateway(driver)
    sandbox = gateway.create(spec=allowing(HOST))
    program = gateway.bin / "nacre-egress"
    before = server.connections

    # The mount is seen only in the test's namespace.
    network.run("mount", "--bind", "/dev/null", program)
    try:
        script = f"SECONDS=0; while ((SECONDS < 2)); do curl -s {URL} && exit 1; done; true"
        sh(sandbox, script)
    finally:
        network.run("umount", program)

    assert server.connections == before
    assert 1 <= gateway.log.count(f"installed beside this program: {program}") <= 6
    assert status_of(sandbox, URL) == 200


def test_a_gateway_out_of_descriptors_drops_the_connection_and_keeps_the_sandbox(gateway):
    sandbox = gateway.create(spec=allowing(HOST))
    pid = gateway.process.pid
    limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)

    with Interactive(gateway.stub, exec_request(sandbox, "python3", "-c", CLIENT)) as client:
        client.expect(b"ready")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limit[1]))
        try:
            client.send(stdin=b"one\n")
            client.expect(b"failed one")
        finally:
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limit)

        client.send(stdin=b"two\n")
        client.expect(b"/two")


def test_a_sandbox_keeps_its_authority_and_names_across_restarts(gateway, server):
    sandbox = gateway.create(spec=allowing(HOST))
    name = sandbox.sandbox.name
    authority = sh(sandbox, "cat $NODE_EXTRA_CA_CERTS")
    address = sh(sandbox, f"getent hosts {HOST}").split()[0]
    assert status_of(sandbox, URL) == 200

    [pid] = egresses(gateway)
    gateway.kill()
    wait_until(lambda: not Path(f"/proc/{pid}/exe").exists(), "the egress has followed")
    gateway.start()

    sandbox = gateway.client.get_session(name, workspace=WORKSPACE)
    known = ["--noproxy", "*", "--resolve", f"{HOST}:443:{address}"]
    assert status_of(sandbox, URL, *known) == 200

    gateway.cli("sandbox", "stop", name)
    gateway.cli("sandbox", "start", name)
    assert sh(sandbox, "cat $NODE_EXTRA_CA_CERTS") == authority
    assert status_of(sandbox, URL) == 200
