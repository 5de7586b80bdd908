"""The main calls, each with a way to tell afterwards whether it took effect.

A path is made anew for each try. `act` returns once the gateway has acknowledged it, and `is_done`
fails the test if it finds the work half done.
"""

import itertools

from openshell._proto import openshell_pb2 as pb

from bench.files_api import Files, pieces
from harness import policies
from harness.calls import sh
from harness.gateway import SCOPE, WORKSPACE, wait_until

KEEPER = "keeper"
numbers = itertools.count()


def phases(gateway):
    return {each.name: each.phase for each in gateway.client.list_all(workspace=WORKSPACE)}


def session(gateway, name):
    """Once it is ready: a gateway that has just started may still be joining it."""
    wait_until(lambda: phases(gateway)[name] == pb.SANDBOX_PHASE_READY, f"{name} is ready")
    return gateway.client.get_session(name, workspace=WORKSPACE)


def is_whole(gateway, name):
    """False if there is no such sandbox, once the gateway has finished with it."""
    wait_until(lambda: phases(gateway).get(name) in (None, pb.SANDBOX_PHASE_READY), "it settles")
    return name in phases(gateway) and sh(session(gateway, name), "echo whole") == "whole\n"


class Keeper:
    """A sandbox with a file, a process and a provider, none of which any fault may touch."""

    def __init__(self, gateway):
        self.gateway = gateway
        self.provider = CreateProvider(gateway)
        self.provider.act()

        sandbox = gateway.create(KEEPER, spec=pb.SandboxSpec(providers=[self.provider.name]))
        sh(sandbox, "echo kept > note; sleep inf & echo $! > pid")

    def check(self):
        assert sh(session(self.gateway, KEEPER), "kill -0 $(< pid) && cat note") == "kept\n"
        assert self.provider.is_done()

    def check_alone(self):
        def folders():
            return list(self.gateway.state.glob("*/local/sandboxes/*"))

        wait_until(lambda: len(folders()) == 1, "no other sandbox has left anything")
        self.check()


class Path:
    def __init__(self, gateway):
        self.gateway = gateway
        self.name = f"try-{next(numbers)}"

    def clear_up(self):
        pass


class Create(Path):
    def act(self):
        self.gateway.client.create(workspace=WORKSPACE, name=self.name)

    def is_done(self):
        return is_whole(self.gateway, self.name)

    def clear_up(self):
        self.gateway.client.delete(self.name, workspace=WORKSPACE, allow_missing=True)
        wait_until(lambda: self.name not in phases(self.gateway), "it is gone")


class Delete(Path):
    def __init__(self, gateway):
        super().__init__(gateway)
        gateway.create(self.name)

    def act(self):
        self.gateway.client.delete(self.name, workspace=WORKSPACE)

    def is_done(self):
        return not is_whole(self.gateway, self.name)


class Exec(Path):
    def act(self):
        command = ["tee", self.name]
        result = self.gateway.client.exec(KEEPER, command, workspace=WORKSPACE, stdin=b"ran")
        assert (result.exit_code, result.stdout) == (0, "ran")

    def is_done(self):
        return session(self.gateway, KEEPER).exec(["cat", self.name]).stdout == "ran"


class WriteFile(Path):
    SIZE = 600_000

    def __init__(self, gateway):
        super().__init__(gateway)
        sh(session(gateway, KEEPER), "echo old > file")

    def act(self):
        files = Files(self.gateway.connection, KEEPER)
        assert files.write(pieces("file", bytes(self.SIZE))) == []

    def is_done(self):
        size = int(sh(session(self.gateway, KEEPER), "stat -c %s file"))
        assert size in (len("old\n"), self.SIZE)
        return size == self.SIZE


class SetPolicy(Path):
    def __init__(self, gateway):
        super().__init__(gateway)
        self.host = f"{self.name}.example.com"
        self.before = policies.config(gateway.stub, KEEPER)

    def act(self):
        policies.update(self.gateway.stub, KEEPER, policy=policies.rules(self.host))

    def is_done(self):
        now = policies.config(self.gateway.stub, KEEPER)
        if self.host in now.policy.network_policies:
            assert now.version == self.before.version + 1
            return True

        assert (now.version, now.policy) == (self.before.version, self.before.policy)
        return False


class CreateProvider(Path):
    def act(self):
        key = self.name.replace("-", "_").upper()
        provider = {"metadata": {"name": self.name}, "type": "generic", "credentials": {key: "x"}}
        self.gateway.stub.CreateProvider(
            pb.CreateProviderRequest(workspace_scope=SCOPE, provider=provider)
        )

    def is_done(self):
        listed = self.gateway.stub.ListProviders(pb.ListProvidersRequest(workspace_scope=SCOPE))
        return self.name in [each.metadata.name for each in listed.providers]

    def clear_up(self):
        request = pb.DeleteProviderRequest(workspace_scope=SCOPE, name=self.name)
        self.gateway.stub.DeleteProvider(request)


PATHS = [Create, Exec, WriteFile, SetPolicy, CreateProvider, Delete]
