"""A program that runs a private gateway: _keeper.py FOLDER_OF_PROGRAMS

It prints "ready REGISTRATION", or else why not. At a line or the end of its input it removes the
sandboxes, the gateway and its files. Sandboxes outlive a gateway, and a process that is killed
cleans up nothing, so this is a process of its own.
"""

import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

NAME = "private"
PATIENCE_SECONDS = 60


class Keeper:
    """Making one starts the gateway."""

    def __init__(self, programs: Path, folder: str) -> None:
        self._programs = programs

        # Settings that are meant for another gateway must not open this one to the network.
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("OPENSHELL_")
        } | {"XDG_CONFIG_HOME": f"{folder}/config", "XDG_STATE_HOME": f"{folder}/state"}

        self._port = self._start("0")

    def _start(self, port: str) -> str:
        """Gives the port that the gateway listens on."""
        self._gateway = subprocess.Popen(
            [self._programs / "openshell-gateway", "--port", port, "--name", NAME],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self._environment,
        )
        assert self._gateway.stdout
        self._log = self._gateway.stdout

        log = b""
        for line in self._log:
            if listening := re.search(rb"listening on \S+:(\d+)", line):
                return listening[1].decode()
            log += line
        sys.exit(f"status {self._gateway.wait()}\n{log.decode(errors='replace')}")

    def keep_running(self) -> None:
        """Until there is input. The log is dropped: a full pipe would stop the gateway."""
        while sys.stdin not in select.select([sys.stdin, self._log], [], [])[0]:
            if not os.read(self._log.fileno(), 1 << 16):
                self._gateway.wait()
                self._start(self._port)

    def clean_up(self) -> None:
        if self._gateway.poll() is not None:
            self._start("0")
        threading.Thread(target=self._log.read, daemon=True).start()

        try:
            subprocess.run(
                [self._programs / "nacre", "sandbox", "delete", "--all"],
                env=self._environment,
                capture_output=True,
                timeout=PATIENCE_SECONDS,
            )
        finally:
            self._gateway.terminate()
            self._gateway.wait()


def main(programs: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    with tempfile.TemporaryDirectory(prefix="nacre-private-") as folder:
        keeper = Keeper(programs, folder)
        try:
            print(f"ready {folder}/config/openshell/gateways/{NAME}", flush=True)
            keeper.keep_running()
        finally:
            keeper.clean_up()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
