"""Checks that all that was acknowledged is still so. The load is at rest meanwhile."""

import collections
import time

from openshell._proto import openshell_pb2 as pb

from bench.files_api import Files
from faults import census
from faults.tenant import ABSENT, BACKGROUND, PATIENCE, RUNNING, STOPPED, STUCK_TASK
from harness import audit, policies
from harness.gateway import SCOPE

STATES = {
    pb.SANDBOX_PHASE_READY: RUNNING,
    pb.SANDBOX_PHASE_ERROR: RUNNING,
    pb.SANDBOX_PHASE_STOPPED: STOPPED,
}


def eventually(check, *arguments):
    """Repeats a check until it passes, and returns its result."""
    deadline, pause = time.monotonic() + 60, 0.005
    while True:
        try:
            return check(*arguments)
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(1.5 * pause, 0.2)


def settled_sandboxes(gateway, tenants):
    """By name. Only one whose supervisor was killed may be in Error, and no other needs help."""
    alive = census.supervisors(census.processes()).values()
    request = pb.ListSandboxesRequest(workspace_scope=SCOPE)
    listed = gateway.stub.ListSandboxes(request, timeout=PATIENCE).sandboxes
    owners = {tenant.sandbox: tenant for tenant in tenants}

    for sandbox in listed:
        name, phase = sandbox.metadata.name, sandbox.status.phase
        assert name in owners, f"sandbox {name} was deleted, and is there: {sandbox.status}"
        assert phase in STATES, f"sandbox {name} does not settle: {sandbox.status}"
        if phase == pb.SANDBOX_PHASE_ERROR and not STUCK_TASK.search(str(sandbox.status)):
            assert owners[name].may_have_ended, f"sandbox {name} has failed: {sandbox.status}"
        if phase == pb.SANDBOX_PHASE_READY:
            assert sandbox.metadata.id in alive, f"sandbox {name} is Ready with no supervisor"
    return {sandbox.metadata.name: sandbox for sandbox in listed}


def check_files(tenant):
    """A write that got no answer has left the whole file, or none."""
    expected = tenant.files | tenant.unanswered_files
    if not expected:
        return

    found = collections.defaultdict(bytes)
    for entry in Files(tenant.gateway.connection, tenant.sandbox).call("Read", paths=expected):
        if entry.path in tenant.files or entry.error != "file_not_found":
            assert not entry.error, f"{entry.path} in {tenant.sandbox}: {entry.error}"
            found[entry.path] += entry.data

    for path in {*tenant.files, *found}:
        assert found[path] == expected[path], f"{path} in {tenant.sandbox} has changed"
    tenant.unanswered_files.clear()


def check_background(tenant):
    everyone = census.processes()
    inside = {
        each.namespace for each, id in census.supervisors(everyone).items() if id == tenant.id
    }
    found = [each for each in everyone if each.namespace in inside and BACKGROUND in each.command]
    assert found, f"the background process of {tenant.sandbox} has ended"


def check_inside(tenant):
    words = tenant.shell("touch lines; cat lines")
    counts = collections.Counter(words.split())

    wrong = {line: counts[line] for line in tenant.lines if counts[line] != 1}
    assert not wrong, f"in {tenant.sandbox}, commands did not run once each: {wrong}"
    if tenant.has_background:
        eventually(check_background, tenant)

    check_files(tenant)
    tenant.fetch(None)


def check_sandbox(tenant, sandbox):
    tenant.state.confirm(STATES[sandbox.status.phase] if sandbox else ABSENT)
    if not sandbox:
        return

    assert tenant.id in (sandbox.metadata.id, None), f"sandbox {tenant.sandbox} has another id"
    tenant.id = sandbox.metadata.id

    rules = policies.config(tenant.gateway.stub, tenant.sandbox).policy.network_policies
    [rule] = [(name, rule.endpoints[0].host) for name, rule in rules.items()]
    tenant.rule.confirm(rule)

    if tenant.may_have_ended or tenant.may_have_restarted:
        tenant.has_background = False
    if sandbox.status.phase == pb.SANDBOX_PHASE_ERROR:
        tenant.start(None)
    if tenant.state.value == RUNNING:
        check_inside(tenant)


def check(gateway, tenants):
    sandboxes = eventually(settled_sandboxes, gateway, tenants)
    providers = {each.metadata.name for each in tenants[0].call("ListProviders").providers}

    for tenant in tenants:
        assert tenant.name in providers, f"provider {tenant.name} is gone"
        spares = [name for name in providers if name.startswith(f"{tenant.name}-")]
        assert len(spares) <= 1, f"providers that were deleted are there: {spares}"
        tenant.spare.confirm(spares[0] if spares else None)

        check_sandbox(tenant, sandboxes.get(tenant.sandbox))


def check_audit_log(gateway, tenants):
    """Returns the count of its records."""
    verdict = audit.verdict(gateway)
    assert verdict["ok"], f"the audit log does not verify: {verdict}"

    records = audit.records(gateway)
    commands = (each for each in records if each["action"] == "ExecSandbox")
    counts = collections.Counter(word for each in commands for word in each["arguments"])
    wrong = {word: counts[word] for each in tenants for word in each.commands if counts[word] != 1}
    assert not wrong, f"commands are not in the audit log once each: {wrong}"
    return len(records)
