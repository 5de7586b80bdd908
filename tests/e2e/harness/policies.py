"""Policies as files and as messages, and the calls that set and read them."""

import json

from google.protobuf import json_format
from openshell._proto import openshell_pb2 as pb
from openshell._proto import sandbox_pb2

from harness.gateway import SCOPE

CURL = "/usr/bin/curl"


def rules(*hosts, binary=CURL, **endpoint):
    """A policy, as a dict, with a rule for each host, which is named after it."""
    return {
        "version": 1,
        "network_policies": {
            host: {
                "endpoints": [{"host": host, "port": 443, **endpoint}],
                "binaries": [{"path": binary}],
            }
            for host in hosts
        },
    }


def saved(gateway, policy, name="policy.yaml"):
    """The path of a file with the policy, which is bytes, text or a dict."""
    if isinstance(policy, dict):
        policy = json.dumps(policy)
    path = gateway.folder / name
    path.write_bytes(policy.encode() if isinstance(policy, str) else policy)
    return str(path)


def set_policy(gateway, name, policy, **options):
    """Runs `policy set`. The options are Gateway.cli's."""
    return gateway.cli("policy", "set", name, "--policy", saved(gateway, policy), **options)


def shown(gateway, *arguments, **options):
    """What a command prints with --output json."""
    return json.loads(gateway.cli(*arguments, "--output", "json", **options).stdout)


def update_request(name, **fields):
    """The fields are dicts and the like. With no name, the request is global."""
    fields |= {"sandbox": name} if name else {"global": True}
    return json_format.ParseDict(fields, pb.UpdateConfigRequest(workspace_scope=SCOPE))


def update(stub, name, **fields):
    return stub.UpdateConfig(update_request(name, **fields))


def config(stub, name):
    request = sandbox_pb2.GetSandboxConfigRequest(workspace_scope=SCOPE, name=name)
    return stub.GetSandboxConfig(request)
