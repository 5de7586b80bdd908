"""A real Kubernetes cluster in a rig (tests/rigs/cluster) that has no route out.

A Cluster is a Driver, so a gateway of a test's own is

    new_gateway(*cluster.flags, env=cluster.env).start()

It runs in the node's network, where pods reach it at NODE, and its port is relayed to ours. A run
of pytest has one cluster, and each worker a namespace in it. $NACRE_CLUSTER names the folder of a
cluster that is to outlast the run, which is brought up if need be.
"""

import contextlib
import dataclasses
import json
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from harness import programs
from harness.doors import Door
from harness.gateway import NETWORK_VARIABLE, Driver

RIG = programs.ROOT / "tests/rigs/cluster"
SUPERVISOR_IMAGE = programs.BIN.parent / "images/nacre-supervisor.tar"
NODE = "10.97.0.1"
SPARE_PORT = 6444  # of the API server that the rig's `start` runs
SANDBOX_KINDS = "pods,persistentvolumeclaims,secrets"

# The first use installs Kubernetes and makes a Debian image.
PATIENCE = 900


@dataclasses.dataclass
class Cluster(Driver):
    folder: Path = Path()
    namespace: str = ""
    supervisor_image: str = ""

    @property
    def kubeconfig(self):
        return self.folder / "kubeconfig"

    @property
    def token(self):
        """The administrator's."""
        return (self.folder / "tokens.csv").read_text().partition(",")[0]

    @property
    def network(self):
        """The path of the node's network namespace, for harness/doors.py."""
        return f"/proc/{(self.folder / 'box.pid').read_text().strip()}/ns/net"

    def rig(self, action, *arguments, **options):
        """Runs an action of tests/rigs/cluster, and returns what it printed."""
        command = [RIG, action, self.folder, *arguments]
        return programs.run(command, timeout=PATIENCE, **options).stdout

    def kubectl(self, *arguments, **options):
        return self.rig("run", "kubectl", "--namespace", self.namespace, *arguments, **options)

    def helm(self, *arguments, **options):
        return self.rig("run", "helm", "--namespace", self.namespace, *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def load_archive(self, path):
        """Puts an image on the node, and returns its name there."""
        return self.rig("import", path).strip()

    def door(self, host, port):
        """A Door to a pod, a Service or the node, for a `with` block."""
        return contextlib.closing(Door(self.network, (host, port)))

    def objects(self, label):
        return self.kubectl("get", SANDBOX_KINDS, "--selector", label, "--output=name").split()


def plan_cluster(config):
    """Chooses the run's folder before any worker starts. The cluster in it ends with the run."""
    if "NACRE_CLUSTER" in os.environ:
        return
    folder = Path(tempfile.gettempdir(), f"nacre-cluster-{uuid.uuid4().hex[:8]}")
    os.environ["NACRE_CLUSTER"] = str(folder)
    config.add_cleanup(lambda: folder.exists() and programs.run([RIG, "down", folder]))


@contextlib.contextmanager
def running_cluster():
    """Fails at the end if anything of a sandbox is left."""
    if os.geteuid() != 0:
        pytest.skip("a cluster needs root")
    if not shutil.which("micromamba"):
        pytest.skip("Kubernetes comes from conda-forge, which needs micromamba")

    cluster = Cluster("kubernetes", folder=Path(os.environ["NACRE_CLUSTER"]))
    cluster.namespace = f"test-{uuid.uuid4().hex[:8]}"
    cluster.rig("up")
    cluster.kubectl("create", "namespace", cluster.namespace)

    cluster.supervisor_image = cluster.load_archive(SUPERVISOR_IMAGE)
    cluster.env[NETWORK_VARIABLE] = cluster.network
    cluster.flags = (
        *("--drivers", "kubernetes", "--kubeconfig", str(cluster.kubeconfig)),
        *("--sandbox-namespace", cluster.namespace, "--sandbox-image", "localhost/debian"),
        *("--supervisor-image", cluster.supervisor_image, "--link-port", "0"),
        # The node has none, which each gateway would take seconds to find out.
        "--pod-user-namespace=never",
        "--pod-schedule-seconds=3",
    )
    try:
        yield cluster
        assert cluster.objects("nacre.sandbox") == []
    finally:
        cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
