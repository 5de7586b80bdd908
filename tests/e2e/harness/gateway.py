"""A real gateway in folders of its own, and the ways to talk to it."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import grpc
import openshell
from openshell._proto import datamodel_pb2, openshell_pb2_grpc
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.doors import Door

WORKSPACE = "default"
SCOPE = datamodel_pb2.WorkspaceSelector(workspace=WORKSPACE)
NOBODY = 65534
SUITES = programs.ROOT / "tests/e2e/suites"

# Among a gateway's variables: the path of a network namespace for it to run in.
NETWORK_VARIABLE = "NACRE_TEST_NETWORK"

# Also among them: the path of an image's archive, which is loaded when the gateway first starts.
IMAGE_VARIABLE = "NACRE_TEST_IMAGE"


@dataclasses.dataclass
class Driver:
    """What a gateway needs in order to put sandboxes on a driver when a request names nothing."""

    name: str
    flags: tuple = ()
    env: dict = dataclasses.field(default_factory=dict)


def wait_until(condition, what, timeout=20):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


class Gateway:
    """Making one starts nothing. With `ordinary_user`, root runs it as nobody, from a copy."""

    def __init__(self, *flags, env=None, ordinary_user=False, port=0):
        self._door, self._prefix = None, []
        if network := (env or {}).get(NETWORK_VARIABLE):
            self._door, self._prefix = Door(network), ["nsenter", f"--net={network}"]
            port = self._door.port

        self.folder = Path(tempfile.mkdtemp(prefix="nacre-test-"))
        self.flags = [*flags] if port is None else ["--port", str(port), *flags]
        self.state = self.folder / "state/openshell/nacre"
        self.config = self.folder / "config/openshell"
        self.registration = self.config / "gateways/nacre"
        self.bin = programs.BIN
        self.process = None
        self._log = self.folder / "gateway.log"
        self._log.touch()
        self.identity = {}
        self._has_served = False
        self._connections = contextlib.ExitStack()

        # What a client needs to find this gateway, and nothing of the developer's own set-up.
        self.env = {
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "XDG_STATE_HOME": str(self.folder / "state"),
            "UBSAN_OPTIONS": "print_stacktrace=1",
            "TSAN_OPTIONS": f"suppressions={programs.ROOT}/tests/tsan-suppressions",
        } | (env or {})

        if ordinary_user and os.geteuid() == 0:
            self.bin = shutil.copytree(programs.BIN, self.folder / "bin")
            self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            os.chown(self.folder, NOBODY, NOBODY)

    @property
    def log(self):
        """What it has written, over all of its starts."""
        return self._log.read_text(errors="replace")

    def launch(self):
        """Returns what this start has logged once it serves or has ended."""
        before = len(self.log)
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self._prefix, self.bin / "openshell-gateway", *self.flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.env,
                **self.identity,
            )

        wait_until(
            lambda: self.process.poll() is not None or "listening on" in self.log[before:],
            "the gateway has started",
        )
        return self.log[before:]

    def start(self):
        """Sets `endpoint`, `port`, `client` (the SDK's), `stub` (raw) and its `connection` anew."""
        log = self.launch()
        listening = re.search(r"listening on https://(\S+:(\d+))", log)
        assert listening, f"the gateway did not start:\n{log}"

        is_first, self._has_served = not self._has_served, True
        self.endpoint, self.port = listening[1].replace("0.0.0.0", "127.0.0.1"), int(listening[2])
        self.keys = self.registration / "mtls"
        tls = openshell.TlsConfig(*(self.keys / name for name in ("ca.crt", "tls.crt", "tls.key")))
        self.client = self._connections.enter_context(
            openshell.SandboxClient(self.endpoint, tls=tls)
        )
        self.connection = self.channel()
        self.stub = openshell_pb2_grpc.OpenShellStub(self.connection)
        if is_first and IMAGE_VARIABLE in self.env:
            self.cli("image", "load", self.env[IMAGE_VARIABLE])
        return self

    def fail_to_start(self):
        """Returns what it logged."""
        log = self.launch()
        assert "listening on" not in log
        assert self.process.wait() > 0, log
        return log

    def channel(self, options=()):
        """A new connection with the registered certificate. It is closed when the gateway ends."""
        credentials = grpc.ssl_channel_credentials(
            *((self.keys / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt"))
        )
        options = [("grpc.use_local_subchannel_pool", 1), *options]
        return self._connections.enter_context(
            grpc.secure_channel(self.endpoint, credentials, options)
        )

    def _end(self, number):
        self.process.send_signal(number)
        try:
            return self.process.wait(timeout=30)
        finally:
            self.process.kill()
            self._connections.close()

    def stop(self):
        assert self._end(signal.SIGTERM) == 0, self.log[-8000:]

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def restart_with(self, *flags):
        self.flags = ["--port", str(self._door.port if self._door else 0), *flags]
        self.restart()

    def create(self, name=None, **options):
        """A ready sandbox, as the SDK's SandboxSession. The options are SandboxClient.create's."""
        name = self.client.create(workspace=WORKSPACE, name=name, **options).name

        def settled():
            session = self.client.get_session(name, workspace=WORKSPACE)
            return session.sandbox.phase != pb.SANDBOX_PHASE_PROVISIONING and session

        session = wait_until(settled, f"{name} is provisioned", timeout=60)
        assert session.sandbox.phase == pb.SANDBOX_PHASE_READY, session.sandbox.conditions
        return session

    def cli(self, *arguments, release=None, **options):
        """Runs our CLI, or NVIDIA's of a release. The options are programs.run's."""
        program = programs.nvidia_cli(release) if release else self.bin / "openshell"
        return programs.run([program, *arguments], **{"env": self.env} | options)

    def python(self, release, code, *arguments):
        """Runs code with the SDK of a release, and returns what it printed, read as JSON."""
        command = [programs.client_python(release), "-c", textwrap.dedent(code), *arguments]
        return json.loads(programs.run(command, env=self.env).stdout or "null")

    def pytest(self, release, suite, *arguments, timeout=600):
        """Runs a file of suites/ with the clients of a release. Returns {"passed": N, ...}."""
        command = [programs.client_python(release), "-m", "pytest", "-q", "--noconftest"]
        command += ["-c", "/dev/null", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
        command += ["-o", "asyncio_mode=auto", *arguments, SUITES / suite]

        summary = programs.run(command, env=self.env, timeout=timeout).stdout.splitlines()[-1]
        counts = re.findall(r"(\d+) (passed|skipped|xfailed|xpassed|deselected)", summary)
        return {outcome: int(count) for count, outcome in counts}

    def private_keys(self):
        """The files that hold the keys of the CA, the server and the registered client."""
        files = [*(self.state / "tls").iterdir(), *self.keys.iterdir()]
        return [file for file in files if b"PRIVATE KEY" in file.read_bytes()]

    def check_sanitizers(self):
        """Fails on a report from the gateway, or from a program whose stderr it keeps."""
        programs.assert_no_sanitizer_report(self.log)
        for depth in range(1, 5):
            for log in self.state.glob("*/" * depth + "*.log"):
                with contextlib.suppress(OSError):
                    programs.assert_no_sanitizer_report(log.read_bytes())

    def delete_sandboxes(self):
        """Asks once for each, also for one whose cancelled create arrives late."""
        asked = set()

        def none_is_left():
            left = self.client.list_all_for_all_workspaces()
            for sandbox in (each for each in left if each.id not in asked):
                asked.add(sandbox.id)
                self.client.delete(sandbox.name, workspace=sandbox.workspace, allow_missing=True)
            return not left

        none_is_left()
        wait_until(none_is_left, "all are deleted")

    def close(self):
        """Sandboxes outlive a gateway, so one that is down is started again to delete them."""
        with contextlib.ExitStack() as steps:
            steps.callback(subprocess.run, ["rm", "-rf", "--one-file-system", self.folder])
            steps.callback(self.check_sanitizers)
            if self._door:
                steps.callback(self._door.close)
            if not self._has_served:
                if self.process:
                    self.kill()
                return

            status = self.process.poll()
            if status is not None:
                self.start()
            steps.callback(self.stop)
            steps.callback(self.delete_sandboxes)
            self.check_sanitizers()
            assert status in (None, 0, 1, 2, -signal.SIGKILL), f"it crashed:\n{self.log[-8000:]}"
