"""Short ways to make calls and to judge their results."""

import contextlib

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
