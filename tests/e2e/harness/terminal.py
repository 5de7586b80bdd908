"""A program on a terminal of its own, as a person would run it."""

import fcntl
import os
import select
import subprocess
import termios
import time

from harness import programs


class Terminal:
    def __init__(self, command, env, size=(24, 80)):
        self._master, self._slave = os.openpty()
        self.resize(size)
        self._settings = termios.tcgetattr(self._slave)
        self._matched = 0
        self.shown = b""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env={"TERM": "xterm"} | env,
        )

    def resize(self, size):
        termios.tcsetwinsize(self._master, size)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, text, timeout=20):
        """Waits for text that comes after what was last expected."""
        deadline = time.monotonic() + timeout
        while (found := self.shown.find(text.encode(), self._matched)) < 0:
            ready, _, _ = select.select([self._master], [], [], max(deadline - time.monotonic(), 0))
            assert ready, f"{text!r} is not in {self.shown!r}"
            self.shown += os.read(self._master, 65536)
        self._matched = found + len(text.encode())

    def wait(self):
        """The exit status. The terminal must have been left as it was found."""
        status = self.process.wait(timeout=20)
        while select.select([self._master], [], [], 0)[0]:
            self.shown += os.read(self._master, 65536)

        programs.assert_no_sanitizer_report(self.shown)
        assert termios.tcgetattr(self._slave) == self._settings
        assert not fcntl.fcntl(self._slave, fcntl.F_GETFL) & os.O_NONBLOCK
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)
