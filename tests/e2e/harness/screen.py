"""A full-screen program in a tmux of its own, which says what a person would see."""

import os
import re
import select
import tempfile
from pathlib import Path

from harness import programs
from harness.gateway import wait_until

# The shell keeps the window, with any last words, and keeps tmux from waking a stopped program.
KEEPER = 'sh -c \'echo $$ > pid; exec "$@" 2> stderr\' - "$@"; echo "ended with $?"; read line'
REVERSED = re.compile(r"(\x1b\[[\d;]*m)*?\x1b\[(\d+;)*7[;m]")


class Screen:
    def __init__(self, command, env, size=(24, 80)):
        self._folder = tempfile.TemporaryDirectory(prefix="nacre-screen-")
        self._path, self._env = Path(self._folder.name), env
        place = ["-x", str(size[1]), "-y", str(size[0]), "-c", self._path]
        self._tmux("new-session", "-d", *place, "sh", "-c", KEEPER, "-", *command)

    def _tmux(self, *arguments):
        own = ["-u", "-f", "/dev/null", "-S", self._path / "socket"]
        return programs.run(["tmux", *own, *arguments], env=self._env).stdout

    @property
    def pid(self):
        return int((self._path / "pid").read_text())

    @property
    def text(self):
        return self._tmux("capture-pane", "-p")

    def row_starts_reversed(self, row):
        return REVERSED.match(self._tmux("capture-pane", "-pe", "-S", str(row), "-E", str(row)))

    def press(self, *keys):
        """Keys by tmux's names, such as a, Space or Down. They arrive together."""
        self._tmux("send-keys", *keys)

    def has_unread_keys(self):
        terminal = os.open(f"/proc/{self.pid}/fd/0", os.O_RDONLY | os.O_NOCTTY)
        try:
            return select.select([terminal], [], [], 0)[0]
        finally:
            os.close(terminal)

    def resize(self, size):
        self._tmux("resize-window", "-x", str(size[1]), "-y", str(size[0]))

    def expect(self, *texts, without=()):
        """Waits until all the texts are on the screen at once, and returns what is on it."""

        def matching():
            shown = self.text
            has_all = all(text in shown for text in texts)
            return has_all and not any(text in shown for text in without) and shown

        try:
            return wait_until(matching, f"the screen shows {texts} and not {without}")
        except BaseException:
            print(self.text)
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._folder:
            self._tmux("kill-server")
            programs.assert_no_sanitizer_report((self._path / "stderr").read_bytes())
