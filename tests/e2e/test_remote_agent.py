"""An agent on another machine, which here is a second network namespace at the end of a wire."""

import contextlib
import copy
import os
import subprocess
import threading
import types

import pytest

from harness.clients import Client
from harness.gateway import wait_until
from harness.network import Network
from harness.processes import sleepers, unique_seconds

pytestmark = pytest.mark.timeout(600)

# For each wire, the gateway's address and the agent's.
WIRES = {"sound": ("10.9.0.1", "10.9.0.2"), "doomed": ("10.9.1.1", "10.9.1.2")}


def ip(namespace, words):
    namespace.inside(subprocess.run, ["ip", *words.split()], check=True)


def descriptors(gateway):
    links = set()
    with os.scandir(f"/proc/{gateway.process.pid}/fd") as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                links.add(os.readlink(entry))
    return {link for link in links if link.startswith(("socket:", "pipe:"))}


@pytest.fixture(scope="module")
def machine(network, tmp_path_factory):
    with contextlib.closing(Network(tmp_path_factory.mktemp("agent"))) as machine:
        thread = machine.inside(threading.get_native_id)
        for wire, addresses in WIRES.items():
            ip(network, f"link add {wire} type veth peer name {wire} netns {thread}")
            for namespace, address in zip((network, machine), addresses, strict=True):
                ip(namespace, f"address add {address}/24 dev {wire}")
                ip(namespace, f"link set {wire} up")
        yield machine


@pytest.fixture(scope="module")
def agent(network, driver, machine):
    names = ",".join(address for address, _ in WIRES.values())
    gateway = network.gateway(driver, "--bind-address", "0.0.0.0", "--server-san", names)
    return machine.inside(Client(gateway).join)


@pytest.fixture(scope="module", autouse=True)
def stranded(agent, machine):
    """A command whose wire is cut. Noticing takes 40 s, so the suite runs meanwhile."""
    gateway, seconds = agent.gateway, unique_seconds()
    name = gateway.create().sandbox.name
    before = descriptors(gateway)

    command = [gateway.bin / "openshell", "sandbox", "exec", "-n", name]
    command += ["--gateway-endpoint", f"{WIRES['doomed'][0]}:{gateway.port}"]
    command += ["--", "sleep", seconds]
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}

    with machine.inside(subprocess.Popen, command, env=agent.env, **streams) as caller:
        try:
            wait_until(lambda: sleepers(seconds), "the command runs")
            assert descriptors(gateway) > before
            ip(machine, "address flush dev doomed")
            yield types.SimpleNamespace(caller=caller, seconds=seconds, before=before)
        finally:
            caller.kill()


@pytest.mark.slow
def test_it_passes_the_standard_suite(agent, machine):
    remote = copy.copy(agent.gateway)
    remote.env = agent.env

    suite = "langchain_standard.py::TestAdapter"
    outcomes = machine.inside(remote.pytest, "0.0.72", suite, "-p", "asyncio")
    assert outcomes == {"passed": 86}


@pytest.mark.slow
def test_a_link_that_drops_every_packet_ends_the_command(agent, stranded):
    wait_until(lambda: not sleepers(stranded.seconds), "the command is ended", timeout=90)
    wait_until(lambda: descriptors(agent.gateway) <= stranded.before, "all that it held is closed")

    assert stranded.caller.wait(timeout=90) == 1
    assert b"has not answered" in stranded.caller.stderr.read()
