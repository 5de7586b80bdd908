"""Taking snapshots and forks, and looking for what is left of them."""

import json
import re

from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import await_ready


def take(gateway, sandbox, name):
    """Returns its id."""
    taken = gateway.cli("sandbox", "snapshot", sandbox.sandbox.name, name, "-ojson")
    return json.loads(taken.stdout)["id"]


def fork(gateway, sandbox, *arguments):
    made = gateway.cli("sandbox", "fork", sandbox.sandbox.name, *arguments, "-ojson")
    return await_ready(gateway, json.loads(made.stdout)["name"])


def restore(gateway, snapshot, *flags):
    made = gateway.cli("sandbox", "create", "--from-snapshot", snapshot, *flags, "-ojson")
    return await_ready(gateway, json.loads(made.stdout)["name"])


def listed(gateway):
    """From each name to its id."""
    rows = json.loads(gateway.cli("snapshot", "list", "-ojson").stdout)
    return {row["name"]: row["id"] for row in rows}


def kept(gateway, driver=None):
    """The ids of the snapshots that the driver has any trace of."""
    found = {path.name for path in gateway.state.glob("*/*/snapshots/*")}
    if driver and driver.name in ("docker", "podman"):
        images = driver.cli("images", "--all", "--quiet", "--filter=label=nacre.snapshot").split()
        label = '--format={{index .Config.Labels "nacre.snapshot"}}'
        found |= set(driver.cli("inspect", label, *images, check=False).split() if images else [])
    if driver and driver.name == "kubernetes":
        names = driver.kubectl("get", "pods,persistentvolumeclaims", "--output=name")
        found |= set(re.findall(r"/nacre-(?:snapshot|copier)-(\S+)", names))
    return found


def clear(gateway, driver=None):
    """Deletes every sandbox and snapshot, after which the driver must have none."""
    gateway.delete_sandboxes()
    if names := listed(gateway):
        gateway.cli("snapshot", "delete", *names, "--workspace", WORKSPACE)
    wait_until(lambda: not kept(gateway, driver), "no snapshot is left", timeout=60)
