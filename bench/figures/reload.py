"""A new policy, from the request until it binds a sandbox whose nacre-egress is running."""

import itertools
import os
import tempfile

from openshell._proto import datamodel_pb2, openshell_pb2, sandbox_pb2

from bench.measuring import WORKSPACE, Bench, Figure, run, timed

HEALTH_CALLS = 20
RULES = 10

# The proxy denies this without a look-up, and runs on until it has been idle for 30 s.
KNOCK = """
import urllib.error, urllib.request
try:
    urllib.request.urlopen("http://denied.invalid/")
except urllib.error.HTTPError as error:
    print(error.code)
"""


def request(sandbox: str, version: int) -> openshell_pb2.UpdateConfigRequest:
    rules = {
        f"rule{n}": sandbox_pb2.NetworkPolicyRule(
            endpoints=[sandbox_pb2.NetworkEndpoint(host=f"v{version}.site{n}.invalid", port=443)],
            binaries=[sandbox_pb2.NetworkBinary(path="/usr/bin/python3")],
        )
        for n in range(RULES)
    }
    return openshell_pb2.UpdateConfigRequest(
        workspace_scope=datamodel_pb2.WorkspaceSelector(workspace=WORKSPACE),
        sandbox=sandbox,
        policy=sandbox_pb2.SandboxPolicy(version=1, network_policies=rules),
    )


def floor(bench: Bench, file: int) -> None:
    for _ in range(HEALTH_CALLS):
        bench.client.health()
    os.write(file, bytes(4096))
    os.fsync(file)


def measure(bench: Bench) -> list[Figure]:
    versions = itertools.count()
    beside_the_database = os.environ.get("XDG_STATE_HOME")

    with bench.sandbox() as sandbox, tempfile.TemporaryFile(dir=beside_the_database) as file:

        def reload() -> float:
            if run(sandbox, ["python3", "-c", KNOCK]) != "403\n":
                raise RuntimeError("nacre-egress did not answer")
            update = request(sandbox.sandbox.name, next(versions))
            return timed(lambda: bench.client._stub.UpdateConfig(update))()

        ours, least = bench.medians(60, reload, timed(lambda: floor(bench, file.fileno())))

    reference = f"{HEALTH_CALLS} Health calls and a sync"
    return [Figure("A reload, in force", "ms", ours * 1e3, reference, least * 1e3, 1)]
