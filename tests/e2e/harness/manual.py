"""Types a page of the manual into shells, as its reader would.

In a `console` block, a command follows `$ `, or `NAME$ ` for a user with another home. It must end
with status 0, or with that of a comment `# status N`. The lines below it must be among its output,
in that order, and `...` stands for anything. A command that ends in `&` has time to print them.

Any other block whose first line is a comment with a file's name is saved under that name.
"""

import contextlib
import dataclasses
import re
import shlex
import subprocess

from harness import programs
from harness.gateway import wait_until

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
STEP = re.compile(r"^(\w*)\$ ((?:.*\\\n)*.*)\n((?:(?!\w*\$ ).*\n)*)", re.M)


def section(page, heading):
    text = (programs.ROOT / page).read_text()
    return re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]


def shows(output, shown):
    lines = iter(output.splitlines())
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in shown.splitlines())
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


@dataclasses.dataclass
class Reader:
    """`start` is subprocess.Popen, or does the same elsewhere."""

    folder: object
    env: dict
    start: object = subprocess.Popen
    shells: dict = dataclasses.field(default_factory=dict)
    outputs: list = dataclasses.field(default_factory=list)

    def follow(self, text):
        for language, block in BLOCK.findall(text):
            if language == "console":
                for step in STEP.findall(block):
                    self.type(*step)
            elif name := re.match(r"# (\w+\.\w+)\n", block):
                (self.folder / name[1]).write_text(block)
        assert self.outputs, "there is no command to run"

    def type(self, user, command, shown=""):
        output = self.folder / f".output-{len(self.outputs)}"
        self.outputs.append(output)
        output.touch()

        shell = self._shell(user)
        print(f"eval {shlex.quote(command)} </dev/null &>{output}; echo $?", file=shell.stdin)
        shell.stdin.flush()
        status = shell.stdout.readline().strip()

        if command.endswith("&"):
            with contextlib.suppress(AssertionError):
                wait_until(lambda: shows(output.read_text(), shown), "it has started")

        expected = re.search(r"# status (\d+)$", command)
        story = f"$ {command}\n{output.read_text()}"
        assert status == (expected[1] if expected else "0"), story
        assert shows(output.read_text(), shown), story

    def close(self):
        for shell in self.shells.values():
            shell.communicate("kill $(jobs -p) 2>/dev/null; wait\n", timeout=60)
        for output in self.outputs:
            programs.assert_no_sanitizer_report(output.read_bytes())

    def _shell(self, user):
        if user not in self.shells:
            env = self.env | {"XDG_CONFIG_HOME": str(self.folder / user)} if user else self.env
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.shells[user] = self.start(["bash"], cwd=self.folder, env=env, **pipes)
        return self.shells[user]
