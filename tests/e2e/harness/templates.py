"""Templates, and looking into their warm pools."""

import contextlib
import re
import uuid

from openshell._proto import openshell_pb2 as pb

from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import await_ready

# The log names the sandboxes of a pool only at this level.
VERBOSE = ("--log-level", "debug")


def new_name():
    return f"t-{uuid.uuid4().hex[:8]}"


def add(gateway, name, size, **workload):
    level = {"startup": {"max_burst": size}}
    template = pb.SandboxWorkloadTemplate(
        metadata={"name": name}, spec={"workload": workload, "desired_service_level": level}
    )
    return gateway.client.sandbox_templates().create(workspace=WORKSPACE, template=template)


def remove(gateway, name):
    gateway.client.sandbox_templates().delete(name, workspace=WORKSPACE, allow_missing=True)


@contextlib.contextmanager
def pooled(gateway, size=1, **workload):
    """The name of a template that lasts as long as the block."""
    name = add(gateway, new_name(), size, **workload).metadata.name
    try:
        yield name
    finally:
        if gateway.process.poll() is not None:
            gateway.start()
        remove(gateway, name)


def notes(gateway, name):
    return gateway.client.sandbox_templates().get(name, workspace=WORKSPACE).metadata.annotations


def warmed(gateway, name):
    """The id of each that has got ready, in order."""
    return re.findall(rf"template {name}: warm sandbox (\S+) is ready", gateway.log)


def await_pool(gateway, name, size=1):
    """The ids of the last so many that got ready."""
    wait_until(lambda: notes(gateway, name)["nacre/pool-ready"] == str(size), "it is full", 90)
    return warmed(gateway, name)[-size:]


def claim(gateway, template, **options):
    """A ready sandbox. The options are SandboxClient.create_from_template's."""
    created = gateway.client.create_from_template(
        workspace=WORKSPACE, workload_template=template, **options
    )
    return await_ready(gateway, created.name)
