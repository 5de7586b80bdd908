"""The example of an external driver, examples/external_driver.py, as a process of its own."""

import contextlib
import dataclasses
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import programs
from harness.gateway import Driver

EXAMPLE = programs.ROOT / "examples/external_driver.py"


@dataclasses.dataclass
class External(Driver):
    socket: Path = Path()
    folder: Path = Path()
    process: subprocess.Popen | None = None

    def start(self):
        command = [sys.executable, EXAMPLE, self.socket, self.folder]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.process.stdout.readline().startswith(b"serving")

    def kill(self):
        self.process.kill()
        self.process.stdout.close()
        self.process.wait()


@contextlib.contextmanager
def running_example():
    """Fails at the end if a sandbox is left."""
    with tempfile.TemporaryDirectory(prefix="nacre-external-") as name:
        Path(name).chmod(0o711)
        socket, folder = Path(name, "driver.sock"), Path(name, "sandboxes")
        flags = ("--drivers", "external", "--compute-driver-socket", str(socket))
        driver = External("external", flags, socket=socket, folder=folder)

        driver.start()
        try:
            yield driver
            assert list(folder.iterdir()) == []
        finally:
            driver.kill()
