"""Several gateways on one real PostgreSQL (tests/rigs/postgres)."""

import contextlib
import shutil
import tempfile
import uuid
from pathlib import Path

import grpc

from harness import programs
from harness.gateway import WORKSPACE, Gateway, wait_until

RIG = programs.ROOT / "tests/rigs/postgres"
SHARED_FILES = ("tls/ca.pem", "tls/link-ca.pem", "provider.key")


class Postgres:
    """A running server, which listens only on a socket in `folder`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nacre-postgres-"))
        self.url = self.start()

    def start(self):
        return programs.run([RIG, "up", self.folder], timeout=120).stdout.strip()

    def crash(self):
        programs.run([RIG, "stop", self.folder])

    def sql(self, statement):
        return programs.run(["psql", "-XAt", self.url, "-c", statement]).stdout.strip()

    def new_database(self):
        """The URL of an empty one."""
        name = f"test_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url.replace("/postgres?", f"/{name}?")

    def close(self):
        programs.run([RIG, "down", self.folder])


class Replicas:
    """Gateways on a new database. `make` is like Gateway, and the flags and options are its own."""

    def __init__(self, postgres, *flags, make=Gateway, **options):
        self.url = postgres.new_database()
        self.gateways = []
        self._make = lambda *more: make(*flags, "--db-url", self.url, *more, **options)

    def prepare(self, *flags):
        """One more, with the first one's keys, but not yet started."""
        gateway = self._make(*flags)
        self.gateways.append(gateway)
        first = self.gateways[0].state
        for name in (name for name in SHARED_FILES if (first / name).exists()):
            (gateway.state / name).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            shutil.copy(first / name, gateway.state / name)
        return gateway

    def add(self, *flags):
        return self.prepare(*flags).start()

    def close(self):
        """All come back first, so that each can remove what is on its host."""
        with contextlib.ExitStack() as steps:
            for gateway in self.gateways:
                steps.callback(gateway.close)
            for gateway in self.gateways:
                if hasattr(gateway, "endpoint") and gateway.process.poll() is not None:
                    gateway.start()


def through(gateway, sandbox):
    """The same sandbox, as a client of that gateway has it."""
    return gateway.client.get_session(sandbox.sandbox.name, workspace=WORKSPACE)


def until_available(call, what, timeout=60):
    """What the call returns once it no longer fails with UNAVAILABLE."""

    def attempt():
        try:
            return [call()]
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            return None

    return wait_until(attempt, what, timeout)[0]
