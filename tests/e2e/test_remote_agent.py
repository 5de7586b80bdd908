"""An agent on another machine, which here is a second network namespace at the end of a wire."""

import contextlib
import copy
import os
import subprocess
import threading

import pytest

from harness.clients import Client
from harness.gateway import wait_until
from harness.network import Network
from harness.processes import sleepers, unique_seconds

pytestmark = pytest.mark.timeout(600)

GATEWAY_ADDRESS, AGENT_ADDRESS = "10.9.0.1", "10.9.0.2"


def ip(namespace, words):
    namespace.inside(subprocess.run, ["ip", *words.split()], check=True)


@pytest.fixture(scope="module")
def machine(network, tmp_path_factory):
    with contextlib.closing(Network(tmp_path_factory.mktemp("agent"))) as machine:
        thread = machine.inside(threading.get_native_id)
        ip(network, f"link add wire type veth peer name wire netns {thread}")
        for namespace, address in ((network, GATEWAY_ADDRESS), (machine, AGENT_ADDRESS)):
            ip(namespace, f"address add {address}/24 dev wire")
            ip(namespace, "link set wire up")
        yield machine


@pytest.fixture(scope="module")
def agent(network, driver, machine):
    gateway = network.gateway(driver, "--bind-address", "0.0.0.0", "--server-san", GATEWAY_ADDRESS)
    return machine.inside(Client(gateway).join)


def test_it_passes_the_standard_suite(agent, machine):
    remote = copy.copy(agent.gateway)
    remote.env = agent.env

    outcomes = machine.inside(remote.pytest, "0.0.72", "langchain_standard.py", "-p", "asyncio")
    assert outcomes == {"passed": 86}


def test_a_link_that_drops_every_packet_ends_the_command(agent, machine):
    gateway, seconds = agent.gateway, unique_seconds()
    name = gateway.create().sandbox.name

    def descriptors():
        folder = f"/proc/{gateway.process.pid}/fd"
        with os.scandir(folder) as entries:
            links = set()
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    links.add(os.readlink(entry))
        return {link for link in links if link.startswith(("socket:", "pipe:"))}

    before = descriptors()
    command = [gateway.bin / "openshell", "sandbox", "exec", "-n", name, "--", "sleep", seconds]
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}

    with machine.inside(subprocess.Popen, command, env=agent.env, **streams) as caller:
        try:
            wait_until(lambda: sleepers(seconds), "the command runs")
            assert descriptors() > before
            ip(machine, "address flush dev wire")

            wait_until(lambda: not sleepers(seconds), "the command is ended", timeout=90)
            wait_until(lambda: descriptors() <= before, "its connection and pipes are closed")
            assert caller.wait(timeout=90) != 0
        finally:
            caller.kill()
