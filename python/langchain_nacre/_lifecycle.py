"""Finding, making, starting and deleting a sandbox."""

import grpc
from openshell._proto import openshell_pb2 as pb

from langchain_nacre._gateway import Gateway
from langchain_nacre.errors import NacreError, SandboxNotFoundError

CALL_SECONDS = 60
START_SECONDS = 600

MOVING = {
    pb.SANDBOX_PHASE_PROVISIONING,
    pb.SANDBOX_PHASE_STARTING,
    pb.SANDBOX_PHASE_STOPPING,
    pb.SANDBOX_PHASE_SUSPENDING,
    pb.SANDBOX_PHASE_UNKNOWN,
}


def _by_name(gateway: Gateway, name: str) -> pb.Sandbox | None:
    request = pb.GetSandboxRequest(workspace_scope=gateway.scope, name=name)
    try:
        with gateway.calling():
            response: pb.SandboxResponse = gateway.stub.GetSandbox(request, timeout=CALL_SECONDS)
    except NacreError as error:
        if error.code != grpc.StatusCode.NOT_FOUND:
            raise
        return None
    return response.sandbox


def _by_id(gateway: Gateway, sandbox_id: str) -> pb.Sandbox | None:
    request = pb.ListSandboxesRequest(workspace_scope=gateway.scope, page_size=1000)
    while True:
        with gateway.calling():
            page: pb.ListSandboxesResponse = gateway.stub.ListSandboxes(
                request, timeout=CALL_SECONDS
            )

        for sandbox in page.sandboxes:
            if sandbox.metadata.id == sandbox_id:
                return sandbox
        if not page.next_page_token:
            return None
        request.page_token = page.next_page_token


def find(gateway: Gateway, id_or_name: str) -> pb.Sandbox:
    sandbox = _by_name(gateway, id_or_name) or _by_id(gateway, id_or_name)
    if sandbox is None:
        raise SandboxNotFoundError(
            f'no sandbox has the id or name "{id_or_name}" in workspace '
            f'"{gateway.scope.workspace}" of gateway "{gateway.name}"',
            grpc.StatusCode.NOT_FOUND,
        )
    return sandbox


def _create(gateway: Gateway, request: pb.CreateSandboxRequest) -> pb.Sandbox:
    request.workspace_scope.CopyFrom(gateway.scope)
    with gateway.calling():
        response: pb.SandboxResponse = gateway.stub.CreateSandbox(request, timeout=START_SECONDS)
    return response.sandbox


def find_or_create(gateway: Gateway, request: pb.CreateSandboxRequest) -> tuple[pb.Sandbox, bool]:
    """The sandbox that the request names or makes, and whether it is new."""
    if request.name and (sandbox := _by_name(gateway, request.name)):
        return sandbox, False

    try:
        return _create(gateway, request), True
    except NacreError as error:
        if error.code != grpc.StatusCode.ALREADY_EXISTS:
            raise
    return find(gateway, request.name), False


def _settle(gateway: Gateway, sandbox: pb.Sandbox) -> pb.Sandbox:
    if sandbox.status.phase not in MOVING:
        return sandbox

    request = pb.WatchSandboxRequest(
        workspace_scope=gateway.scope, sandbox=sandbox.metadata.name, follow_status=True
    )
    with gateway.calling():
        events = gateway.stub.WatchSandbox(request, timeout=START_SECONDS)
        try:
            for event in events:
                if event.HasField("sandbox") and event.sandbox.status.phase not in MOVING:
                    settled: pb.Sandbox = event.sandbox
                    return settled
        finally:
            events.cancel()
    raise NacreError(f'sandbox "{sandbox.metadata.name}" was deleted while it started')


def wait_until_ready(gateway: Gateway, sandbox: pb.Sandbox) -> None:
    status = _settle(gateway, sandbox).status
    if status.phase != pb.SANDBOX_PHASE_READY:
        phase = pb.SandboxPhase.Name(status.phase).removeprefix("SANDBOX_PHASE_").capitalize()
        causes = "".join(f": {each.message}" for each in status.conditions if each.message)
        raise NacreError(f'sandbox "{sandbox.metadata.name}" is in phase {phase}{causes}')


def start(gateway: Gateway, sandbox: pb.Sandbox) -> None:
    """Makes it ready, from whichever phase it is in."""
    phase, name = _settle(gateway, sandbox).status.phase, sandbox.metadata.name
    if phase == pb.SANDBOX_PHASE_READY:
        return

    with gateway.calling():
        if phase == pb.SANDBOX_PHASE_SUSPENDED:
            resume = pb.ResumeSandboxRequest(workspace_scope=gateway.scope, name=name)
            response = gateway.stub.ResumeSandbox(resume, timeout=START_SECONDS)
        else:
            request = pb.StartSandboxRequest(workspace_scope=gateway.scope, name=name)
            response = gateway.stub.StartSandbox(request, timeout=START_SECONDS)
    wait_until_ready(gateway, response.sandbox)


def delete(gateway: Gateway, sandbox: pb.Sandbox) -> None:
    """It may be gone already. One that has taken its name since is left alone."""
    name = sandbox.metadata.name
    current = _by_name(gateway, name)
    if current is None or current.metadata.id != sandbox.metadata.id:
        return

    request = pb.DeleteSandboxRequest(workspace_scope=gateway.scope, name=name, allow_missing=True)
    with gateway.calling():
        gateway.stub.DeleteSandbox(request, timeout=START_SECONDS)
