"""Short ways to make calls and to judge their results."""

import contextlib
import queue
import textwrap

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from harness.gateway import SCOPE


def sh(sandbox, script, **options):
    """The stdout of a bash script that must succeed. The options are SandboxSession.exec's."""
    result = sandbox.exec(["bash", "-c", script], **options)
    assert result.exit_code == 0, result
    return result.stdout


def exec_request(sandbox, *command, **fields):
    return pb.ExecSandboxRequest(
        workspace_scope=SCOPE, sandbox=sandbox.sandbox.name, command=command, **fields
    )


@contextlib.contextmanager
def refused(code, *words):
    """The block must fail with that status and a message that holds the words."""
    with pytest.raises(grpc.RpcError) as caught:
        yield caught

    error = caught.value
    assert error.code() == code, error.details()
    assert error.details()
    for word in words:
        assert word in error.details()


def python(sandbox, code, *arguments):
    """The stdout of Python code that must succeed."""
    result = sandbox.exec(["python3", "-c", textwrap.dedent(code), *arguments])
    assert result.exit_code == 0, result.stderr
    return result.stdout


class Output:
    """Collects the events of an exec."""

    def __init__(self, call):
        self.call = call
        self.stdout, self.stderr, self.exit_code = bytearray(), bytearray(), None

    def _add(self, event):
        assert self.exit_code is None, "an event came after the exit"
        self.stdout += event.stdout.data
        self.stderr += event.stderr.data
        if event.HasField("exit"):
            self.exit_code = event.exit.exit_code

    def read_until(self, condition):
        while not condition():
            event = next(self.call, None)
            assert event, f"it ended with {self.exit_code}: {self.stdout[-200:]} {self.stderr}"
            self._add(event)
        return self

    def expect(self, text):
        return self.read_until(lambda: text in self.stdout)

    def finish(self):
        for event in self.call:
            self._add(event)
        assert self.exit_code is not None
        return self


class Interactive(Output):
    """An ExecSandboxInteractive call whose input stays open until end_input or the block's end."""

    def __init__(self, stub, request):
        self._input = queue.SimpleQueue()
        super().__init__(stub.ExecSandboxInteractive(iter(self._input.get, None), timeout=100))
        self.send(start=request)

    def send(self, **payload):
        self._input.put(pb.ExecSandboxInput(**payload))

    def end_input(self):
        self._input.put(None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call.cancel()
        self.end_input()
