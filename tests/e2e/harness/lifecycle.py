"""Moving sandboxes between phases, and looking for what is left of them."""

from pathlib import Path

import grpc
from openshell._proto import openshell_pb2 as pb

from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.machines import machine_traces


def limited(**limits):
    spec = pb.SandboxSpec()
    spec.template.resources.update({"limits": limits})
    return spec


def from_image(image):
    return pb.SandboxSpec(template={"image": image})


def status_of(gateway, name):
    request = pb.GetSandboxRequest(workspace_scope=SCOPE, name=name)
    return gateway.stub.GetSandbox(request).sandbox.status


def phase(gateway, sandbox):
    return status_of(gateway, sandbox.sandbox.name).phase


def await_phase(gateway, name, wanted):
    """Returns the message of the Ready condition."""

    def reached():
        status = status_of(gateway, name)
        return status.phase == wanted and status

    what = f"{name} is in {pb.SandboxPhase.Name(wanted)}"
    return wait_until(reached, what, timeout=60).conditions[0].message


def await_ready(gateway, name):
    """A session for the sandbox, on the gateway's present connection."""
    await_phase(gateway, name, pb.SANDBOX_PHASE_READY)
    return gateway.client.get_session(name, workspace=WORKSPACE)


def stop(gateway, sandbox):
    request = pb.StopSandboxRequest(workspace_scope=SCOPE, name=sandbox.sandbox.name)
    return gateway.stub.StopSandbox(request).sandbox.status.phase


def start(gateway, sandbox):
    request = pb.StartSandboxRequest(workspace_scope=SCOPE, name=sandbox.sandbox.name)
    return gateway.stub.StartSandbox(request).sandbox.status.phase


def folders(gateway, sandbox_id):
    """A sandbox's folder is at most this deep, and what is in it may be closed to us."""
    inside = [gateway.state.glob("*/" * depth + sandbox_id) for depth in (2, 3)]
    return [*inside[0], *inside[1], *Path("/var/tmp").glob(f"nacre-{sandbox_id}")]


def traces(gateway, driver, sandbox_id):
    """The folders, containers and volumes of a sandbox."""
    found = folders(gateway, sandbox_id)
    if driver.name == "external":
        found += driver.folder.glob(sandbox_id)
    elif driver.name == "kubernetes":
        found += driver.objects(f"nacre.sandbox={sandbox_id}")
    elif driver.name == "vm":
        found += machine_traces(gateway, sandbox_id)
    elif driver.name != "local":
        label = f"nacre.sandbox={sandbox_id}"
        found += driver.containers(label) + driver.volumes(label)
    return found


def failure(gateway, image):
    """Why a sandbox cannot be made of the image, whether the call says so or the sandbox later."""
    try:
        name = gateway.client.create(workspace=WORKSPACE, spec=from_image(image)).name
    except grpc.RpcError as error:
        return error.details()

    cause = await_phase(gateway, name, pb.SANDBOX_PHASE_ERROR)
    gateway.client.delete(name, workspace=WORKSPACE)
    return cause
