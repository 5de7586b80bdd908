"""A caller that works on one sandbox after another, and remembers what it was promised."""

import collections
import contextlib
import itertools
import re
import time

import grpc
from openshell._proto import openshell_pb2 as pb

from bench.files_api import Files, pieces
from faults import census
from faults.site import HOSTS, IMAGES
from harness import policies
from harness.calls import Output
from harness.gateway import SCOPE, wait_until

ABSENT, RUNNING, STOPPED = "absent", "running", "stopped"
PATIENCE = 100

# `local` has the host's BusyBox, and Docker the image's.
SHELL = ["busybox", "sh", "-c"]
FETCH = 'wget -q -O - --header "X-Key: $TOKEN" http://$0/'
BACKGROUND = "sleep 1d"

# A killed Docker's own fault, which docs/containers.md describes.
STUCK_TASK = re.compile(r"task (\w+): already exists; kill the containerd-shim")

# So that reading all of a sandbox back stays cheap.
MOST_FILES = 8


class Failed(Exception):
    """A command or a transfer did not succeed."""


class Fact:
    """What something may be: one value after an answer, one more after each call that got none."""

    def __init__(self, what, value):
        self.what, self.possible = what, {value}

    @property
    def value(self):
        [value] = self.possible
        return value

    @contextlib.contextmanager
    def becoming(self, value):
        self.possible.add(value)
        yield
        self.possible = {value}

    def confirm(self, found):
        assert found in self.possible, f"{self.what} is {found!r}, and not in {self.possible}"
        self.possible = {found}


def policy(rule, host):
    endpoint = {"host": host, "port": 80}
    rules = {rule: {"endpoints": [endpoint], "binaries": [{"path": "/bin/busybox"}]}}
    return {"version": 1, "network_policies": rules}


class Tenant:
    """Its calls come one at a time, and end for the round at the first that fails.

    Before a kill, `excuses` gets the names of the steps that may fail from it, and
    `may_have_ended` or `may_have_restarted` says what it can do to the sandbox.
    """

    def __init__(self, gateway, name, driver):
        self.gateway, self.name, self.driver = gateway, name, driver
        self.numbers = itertools.count()
        self.excuses = set()
        self.may_have_ended = self.may_have_restarted = False
        self.answered, self.cut_short = collections.Counter(), collections.Counter()
        self.n_answered = 0  # Unlike a Counter, another thread may read this.
        self.ids, self.commands = set(), set()

        self.secret = Fact(f"the secret of {name}", "first")
        self.spare = Fact(f"the spare provider of {name}", None)
        self.plan_sandbox()
        self.create_provider(name)

    def call(self, method, **fields):
        request = getattr(pb, f"{method}Request")(workspace_scope=SCOPE, **fields)
        return getattr(self.gateway.stub, method)(request, timeout=PATIENCE)

    def shell(self, script, *arguments):
        command = [*SHELL, script, *arguments]
        output = Output(self.call("ExecSandbox", sandbox=self.sandbox, command=command)).finish()
        if output.exit_code != 0:
            raise Failed(f"{command} gave {output.exit_code}: {output.stderr.decode()}")
        return output.stdout.decode()

    def fresh_word(self):
        return f"{self.name}-{next(self.numbers)}"

    def plan_sandbox(self):
        self.sandbox, self.id = self.fresh_word(), None
        self.state = Fact(f"sandbox {self.sandbox}", ABSENT)
        self.rule = Fact(f"the rule of {self.sandbox}", ("first", HOSTS[0]))
        self.has_background = False
        self.lines, self.files, self.unanswered_files = [], {}, {}

    def create_provider(self, name):
        provider = {
            "metadata": {"name": name},
            "type": "generic",
            "credentials": {"TOKEN": "first"},
            "config": {"endpoints": ",".join(f"http://{host}" for host in HOSTS)},
        }
        self.call("CreateProvider", provider=provider)

    def create(self, _):
        self.plan_sandbox()
        spec = {
            "policy": policy(*self.rule.value),
            "providers": [self.name],
            "template": {"image": IMAGES[self.driver]},
        }
        annotations = {"nacre/driver": self.driver}
        with self.state.becoming(RUNNING):
            made = self.call("CreateSandbox", name=self.sandbox, spec=spec, annotations=annotations)
            self.id = made.sandbox.metadata.id
            self.ids.add(self.id)

    def delete(self, _):
        self.has_background = False
        with self.state.becoming(ABSENT):
            self.call("DeleteSandbox", name=self.sandbox)

    def stop(self, _):
        self.has_background = False
        with self.state.becoming(STOPPED):
            self.call("StopSandbox", name=self.sandbox)

    def start(self, _):
        with self.state.becoming(RUNNING):
            wait_until(self.start_or_free_task, f"{self.sandbox} starts", PATIENCE)

    def start_or_free_task(self):
        """Does what the error tells an operator to do."""
        try:
            return self.call("StartSandbox", name=self.sandbox)
        except grpc.RpcError as error:
            if not (stuck := STUCK_TASK.search(error.details())):
                raise

        for process in census.processes():
            if process.name.startswith("containerd-shim") and stuck[1] in process.command:
                self.answered["free_task"] += process.kill()

        # A start that meets containerd clearing up can leave it worse off, and nothing says when.
        time.sleep(2)
        return None

    def run(self, _):
        line = self.fresh_word()
        assert self.shell("echo $0 | tee -a lines", line) == f"{line}\n"
        self.lines.append(line)
        self.commands.add(line)

    def leave_process(self, _):
        self.shell(f"{BACKGROUND} >/dev/null 2>&1 &")
        self.has_background = True

    def write(self, chance):
        files = Files(self.gateway.connection, self.sandbox)
        if len(self.files) >= MOST_FILES:
            oldest = next(iter(self.files))
            self.unanswered_files[oldest] = self.files.pop(oldest)
            failures = list(files.call("Remove", paths=[oldest]))
        else:
            path = self.fresh_word()
            self.unanswered_files[path] = chance.randbytes(chance.choice([10, 10_000, 600_000]))
            if not (failures := files.write(pieces(path, self.unanswered_files[path]))):
                self.files[path] = self.unanswered_files.pop(path)
        if failures:
            raise Failed(failures)

    def change_policy(self, chance):
        rule = (self.fresh_word(), chance.choice(HOSTS))
        request = policies.update_request(self.sandbox, policy=policy(*rule))
        with self.rule.becoming(rule):
            self.gateway.stub.UpdateConfig(request, timeout=PATIENCE)

    def rotate(self, _):
        secret = f"secret-{next(self.numbers)}"
        provider = {"metadata": {"name": self.name}, "credentials": {"TOKEN": secret}}
        with self.secret.becoming(secret):
            self.call("UpdateProvider", provider=provider)

    def change_providers(self, _):
        present = self.spare.value
        name = None if present else self.fresh_word()
        with self.spare.becoming(name):
            self.create_provider(name) if name else self.call("DeleteProvider", name=present)

    def fetch(self, _):
        self.secret.confirm(self.shell(FETCH, self.rule.value[1]))

    def trespass(self, _):
        [forbidden] = set(HOSTS) - {self.rule.value[1]}
        said = self.shell(f"{FETCH} || echo refused", forbidden)
        assert said == "refused\n", f"{self.sandbox} reached {forbidden}, against its policy"

    def work(self, chance, is_over):
        while not is_over():
            weights = STEPS[self.state.value]
            [step] = chance.choices(list(weights), list(weights.values()))
            try:
                getattr(self, step)(chance)
            except (grpc.RpcError, Failed) as error:
                assert step in self.excuses, f"{step} failed on {self.sandbox}, unharmed: {error}"
                self.cut_short[step] += 1
                return
            self.answered[step] += 1
            self.n_answered += 1


# In each state of its sandbox, what a tenant may do next, and how often.
STEPS = {
    ABSENT: {"create": 10, "rotate": 1, "change_providers": 1},
    STOPPED: {"start": 8, "delete": 2, "change_policy": 1, "rotate": 1},
    RUNNING: {
        "run": 6,
        "write": 4,
        "fetch": 5,
        "trespass": 1,
        "leave_process": 1,
        "change_policy": 2,
        "rotate": 2,
        "change_providers": 1,
        "stop": 1,
        "delete": 1,
    },
}
EVERY_STEP = {step for weights in STEPS.values() for step in weights}
