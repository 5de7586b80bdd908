"""Checks that all there is on the host belongs to a sandbox that should have it."""

import os

from faults import census
from faults.tenant import ABSENT, BACKGROUND, RUNNING

# What the gateway holds for each: the link; the channel and the pidfd.
DESCRIPTORS_OF_SANDBOX = 1
DESCRIPTORS_OF_EGRESS = 2


def assert_none(what, found):
    assert not found, f"leaked {what}: {found}"


class Leaks:
    """Make one while there is no sandbox: what is there then is the measure."""

    def __init__(self, site):
        self.site = site
        self.ids = set()
        self.mounts = set(census.mounts(site.gateway.process.pid))
        self.descriptors = len(census.descriptors(site.gateway.process.pid))
        self.fixtures = {each.pid for each in census.processes() if not each.name.startswith("nac")}

    def check(self, tenants):
        existing = {each.id: each for each in tenants if each.state.value != ABSENT}
        running = {id for id, each in existing.items() if each.state.value == RUNNING}
        gateway = self.site.gateway

        folders = census.folders(gateway)
        self.ids |= folders | {id for tenant in tenants for id in tenant.ids}
        assert_none("folders", folders - set(existing))
        assert_none("cgroups", (census.cgroups() & self.ids) - running)
        assert_none("mounts", set(census.mounts(gateway.process.pid)) - self.mounts)

        if self.site.engine:
            states = census.containers(self.site.engine)
            assert_none("containers", set(states) - set(existing))
            assert_none(
                "running containers", {i for i in states if states[i] == "running"} - running
            )

        n_egresses = self.check_processes(running)
        found = census.descriptors(gateway.process.pid)
        needed = DESCRIPTORS_OF_SANDBOX * len(running) + DESCRIPTORS_OF_EGRESS * n_egresses
        assert len(found) <= self.descriptors + needed, (
            f"leaked descriptors: {self.descriptors} + {needed} would do, and there are "
            f"{len(found)}: {found}"
        )

    def check_processes(self, running):
        """Returns how many are a nacre-egress."""
        everyone = census.processes()
        gateway = self.site.gateway.process.pid
        supervisors = {
            id: each for each, id in census.supervisors(everyone).items() if id in running
        }
        sandboxes = {each.namespace for each in supervisors.values()}
        engine = self.site.engine and os.readlink(
            f"/proc/{census.first_in_box(self.site.engine)}/ns/pid"
        )

        def is_wanted(process):
            if process.namespace in sandboxes:
                return process.is_first or BACKGROUND in process.command
            if process.parent == gateway:
                return process.namespace and process.name in ("nacre-egress", "nacre-ingress")
            return process.pid in {gateway, *self.fixtures} or process.namespace == engine

        assert_none("processes", [each for each in everyone if not is_wanted(each)])
        egresses = [each for each in everyone if each.name == "nacre-egress"]
        assert_none("nacre-egress", egresses[len(running) :])
        return len(egresses)
