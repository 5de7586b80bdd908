"""The Helm chart and the gateway's image, in a real cluster, for a client outside it."""

import contextlib
import json
import re
import socket
import socketserver
import threading
import uuid

import grpc
import openshell
import pytest

from harness import programs
from harness.cluster import NODE
from harness.doors import relay, within
from harness.gateway import WORKSPACE, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

CHART = programs.ROOT / "deploy/chart"
PORT = 17670


class Release:
    def __init__(self, cluster, image, home):
        self.cluster, self.home = cluster, home
        self.name = f"nacre-{uuid.uuid4().hex[:6]}"
        self.values = {
            "gatewayImage": image,
            "supervisorImage": cluster.supervisor_image,
            "settings": {"sandbox_image": "localhost/debian", "pod_user_namespace": "never"},
            "storage": {"className": self.name},
        }
        self.cleanup = contextlib.ExitStack()

    def helm(self, *action):
        command = [*action, self.name, CHART, "--values", "-"]
        return self.cluster.helm(*command, input=json.dumps(self.values))

    def add_volume(self, number):
        """The rig's own are root's alone, since a hostPath ignores the pod's fsGroup."""
        name, folder = f"{self.name}-{number}", self.home / f"volume-{number}"
        folder.mkdir()
        folder.chmod(0o777)
        spec = {
            "storageClassName": self.name,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "2Gi"},
            "hostPath": {"path": str(folder), "type": "Directory"},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
        self.cluster.kubectl("create", "--filename=-", input=json.dumps(volume | {"spec": spec}))
        self.cleanup.callback(self.cluster.kubectl, "delete", "pv", name, "--wait=false")

    def install(self):
        for number in range(self.values.get("replicas", 1)):
            self.add_volume(number)
        self.cleanup.callback(self.uninstall)
        return self.helm("install", "--wait", "--timeout=180s")

    def upgrade(self):
        """Changes a setting, which must replace every pod."""

        def pods():
            found = self.cluster.get("pods", "--selector", self.selector)["items"]
            return {pod["metadata"]["uid"] for pod in found}

        before = pods()
        self.values["settings"]["log_level"] = "debug"
        self.helm("upgrade")
        self.cluster.kubectl("rollout", "status", f"statefulset/{self.name}", "--timeout=180s")
        assert not pods() & before

    def uninstall(self):
        print(self.cluster.kubectl("logs", "--selector", self.selector, "--tail=60", check=False))
        self.cluster.helm("uninstall", self.name, check=False)
        self.cluster.kubectl("delete", "secrets,pvc", "--selector", self.selector, "--wait=false")

    @property
    def selector(self):
        return f"app.kubernetes.io/instance={self.name}"

    def join(self, notes):
        """Does what the chart's notes say, with a Door for `kubectl port-forward`."""
        address = self.cluster.get("service", self.name)["spec"]["clusterIP"]
        door = self.cleanup.enter_context(self.cluster.door(address, PORT))

        [invite] = re.findall(r"kubectl .* client invite .*", notes)
        invite = invite.replace(f":{PORT}", f":{door.port}")
        token = self.cluster.rig("run", "env", "USER=operator", "sh", "-c", invite).strip()

        env = {"HOME": str(self.home), "XDG_CONFIG_HOME": str(self.home)}
        programs.run([programs.BIN / "openshell", "gateway", "join", token], env=env)
        [keys] = self.home.glob("openshell/gateways/*/mtls")
        tls = openshell.TlsConfig(*(keys / name for name in ("ca.crt", "tls.crt", "tls.key")))
        return lambda: openshell.SandboxClient(f"localhost:{door.port}", tls=tls)


@pytest.fixture(scope="module")
def image(kubernetes_driver):
    build = programs.BIN.parent
    programs.run(["cmake", "--build", build, "--target", "gateway-image"], timeout=600)
    return kubernetes_driver.load_archive(build / "images/nacre-gateway.tar")


@pytest.fixture
def release(kubernetes_driver, image, tmp_path):
    release = Release(kubernetes_driver, image, tmp_path)
    with release.cleanup:
        yield release


@pytest.fixture
def database_url(kubernetes_driver, postgres):
    """The node relays a port to the database's socket."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            far = socket.socket(socket.AF_UNIX)
            far.connect(str(postgres.folder / ".s.PGSQL.5432"))
            relay(self.request, far)

    server = within(kubernetes_driver.network, socketserver.ThreadingTCPServer, (NODE, 0), Relay)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        address = f"@{NODE}:{server.server_address[1]}/"
        yield postgres.new_database().partition("?")[0].replace("@/", address)
        server.shutdown()


def keep_a_note(connect):
    with connect() as client:
        client.create(workspace=WORKSPACE, name="kept")
        client.wait_ready("kept", workspace=WORKSPACE)
        sandbox = client.get_session("kept", workspace=WORKSPACE)
        assert sandbox.exec(["sh", "-c", "echo hello | tee note"]).stdout == "hello\n"


def read_the_note_and_delete(connect):
    def read():
        with contextlib.suppress(openshell.SandboxError, grpc.RpcError), connect() as client:
            return client.get_session("kept", workspace=WORKSPACE).exec(["cat", "note"]).stdout

    assert wait_until(read, "the sandbox answers", timeout=120) == "hello\n"
    with connect() as client:
        client.delete("kept", workspace=WORKSPACE)
        client.wait_deleted("kept", workspace=WORKSPACE)


def test_it_serves_an_sdk_outside_across_an_upgrade(release):
    # For this, Kubernetes gives every pod OPENSHELL_LINK_PORT=tcp://...
    release.cluster.kubectl("create", "service", "clusterip", "openshell-link", "--tcp=17671")
    release.cleanup.callback(release.cluster.kubectl, "delete", "service", "openshell-link")

    connect = release.join(release.install())
    keep_a_note(connect)

    account = f"system:serviceaccount:{release.cluster.namespace}:{release.name}"
    for right in (["get", "secrets"], ["create", "pods", "--subresource=exec"]):
        answer = release.cluster.kubectl("auth", "can-i", *right, "--as", account, check=False)
        assert answer == "no\n"

    release.upgrade()
    read_the_note_and_delete(connect)


def test_two_replicas_keep_a_sandbox_while_each_is_replaced(database_url, release):
    cluster, content = release.cluster, f"--from-literal=url={database_url}"
    cluster.kubectl("create", "secret", "generic", release.name, content)
    release.cleanup.callback(cluster.kubectl, "delete", "secret", release.name)

    release.values |= {"databaseSecret": release.name, "replicas": 2}
    connect = release.join(release.install())
    keep_a_note(connect)

    release.upgrade()
    read_the_note_and_delete(connect)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicas": 2}, "set databaseSecret"),
        ({"gatewayImage": ""}, "set gatewayImage"),
        ({"settings": {"port": 1}}, "settings.port is the chart's to set"),
        ({"replica": 2}, "replica"),
    ],
)
def test_values_that_cannot_work_are_refused(release, values, complaint):
    release.values |= values
    with pytest.raises(pytest.fail.Exception, match=f"(?s)Error: .*{complaint}"):
        release.helm("template")
