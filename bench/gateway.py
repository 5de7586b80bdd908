"""A gateway in temporary folders, which a benchmark may kill and start again."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from unittest import mock

import openshell

from bench.measuring import BUILD


class Gateway:
    def __init__(self, folder: str) -> None:
        self.folders = {"XDG_CONFIG_HOME": f"{folder}/config", "XDG_STATE_HOME": f"{folder}/state"}

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Meanwhile it is the gateway of this process's clients."""
        with mock.patch.dict(os.environ, self.folders):
            os.environ.pop("OPENSHELL_GATEWAY", None)
            yield

    def start(self) -> None:
        command = [str(BUILD / "bin/openshell-gateway"), "--port", "0"]
        with self.active():
            self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

            assert self.process.stderr
            log = ""
            while "listening on" not in log:
                log += (line := self.process.stderr.readline())
                if not line:
                    sys.exit(f"The gateway did not start:\n{log}")

            threading.Thread(target=self.process.stderr.read, daemon=True).start()
            self.client = openshell.SandboxClient.from_active_cluster()

    def stop(self) -> None:
        self.client.close()
        self.process.terminate()
        self.process.wait()


@contextlib.contextmanager
def own_gateway() -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory(prefix="nacre-bench-") as folder:
        gateway = Gateway(folder)
        gateway.start()
        try:
            yield gateway
        finally:
            # Sandboxes would outlive it.
            with gateway.active():
                command = [str(BUILD / "bin/openshell"), "sandbox", "delete", "--all"]
                subprocess.run(command, capture_output=True, check=False)
            gateway.stop()
