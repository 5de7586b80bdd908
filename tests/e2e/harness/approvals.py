"""An agent whose commands wait, and the admin who decides on them."""

import concurrent.futures
import contextlib
import json

import openshell

from harness.clients import Client
from harness.gateway import WORKSPACE, wait_until


def guarded(gateway, *flags):
    """The name of a new sandbox that requires approval."""
    created = gateway.cli("sandbox", "create", "--require-approval", "--detach", *flags)
    return created.stdout.split()[2]


def waiting(gateway, sandbox):
    return json.loads(gateway.cli("approval", "list", "--sandbox", sandbox, "-o", "json").stdout)


def request_of(gateway, sandbox):
    """The one request that the sandbox has, or is about to have."""
    [request] = wait_until(lambda: waiting(gateway, sandbox), "a command waits")
    return request


def decide(gateway, sandbox, verb, *arguments):
    request = request_of(gateway, sandbox)
    gateway.cli("approval", verb, request["id"], *arguments)
    return request


def logs(gateway, sandbox):
    return gateway.cli("logs", sandbox).stdout


def later(function, *arguments, **options):
    """A future for a call that blocks."""
    pool = concurrent.futures.ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments, **options)
    pool.shutdown(wait=False)
    return future


class Agent(Client):
    """A client with the role user. It follows a gateway that restarts on another port."""

    def __init__(self, gateway):
        super().__init__(gateway)
        self.join()

    def cli(self, *arguments, **options):
        there = ["--gateway-endpoint", f"https://{self.gateway.endpoint}"]
        return super().cli(*there * (arguments[0] != "gateway"), *arguments, **options)

    @contextlib.contextmanager
    def sdk(self, timeout=60):
        tls = openshell.TlsConfig(*(self.keys / name for name in ("ca.crt", "tls.crt", "tls.key")))
        with openshell.SandboxClient(self.gateway.endpoint, tls=tls, timeout=timeout) as client:
            yield client

    def exec(self, sandbox, *command, deadline=60, **options):
        """A future for the result of the SDK's exec."""

        def run():
            with self.sdk(deadline) as client:
                return client.exec(sandbox, command, workspace=WORKSPACE, **options)

        return later(run)
