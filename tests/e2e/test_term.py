"""`openshell term`, as a person sees it in a terminal."""

import contextlib
import json
import os
import signal

import pytest
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.approvals import Agent, guarded, request_of, waiting
from harness.gateway import SCOPE, wait_until
from harness.network import status_of
from harness.processes import is_stopped
from harness.screen import Screen
from harness.terminal import Terminal

HOST = "api.example.com"
TERM = [programs.BIN / "openshell", "term"]
LEAVE_SCREEN = b"\x1b[?1049l"


class Term(Screen):
    def await_keys(self):
        """The key that approves lights up once it counts."""
        last = self.text.count("\n") - 1
        wait_until(lambda: self.row_starts_reversed(last), "the keys light up")

    def decide(self, key, *texts):
        self.expect(*texts)
        self.await_keys()
        self.press(key)

    @contextlib.contextmanager
    def pressing_just_after(self, key):
        """The key is pressed once the block has run, but before the screen can tell of it."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            wait_until(lambda: is_stopped(self.pid), "it has stopped")
            yield
            self.press(key)
            wait_until(self.has_unread_keys, "the key has arrived")
        finally:
            os.kill(self.pid, signal.SIGCONT)


@pytest.fixture(scope="module")
def gateway(network, network_gateway):
    network.serve(HOST)
    return network_gateway


@pytest.fixture(scope="module")
def agent(gateway):
    return Agent(gateway)


@pytest.fixture
def name(gateway):
    name = guarded(gateway)
    yield name
    gateway.cli("sandbox", "delete", name, check=False)


@pytest.fixture
def term(gateway):
    with Term(TERM, gateway.env) as term:
        term.expect("● live")
        yield term
        term.press("q")
        term.expect("ended with 0", without=["Sandboxes"])


def hold(gateway, agent, name, *command, **options):
    """The id of a new request, and a future for its result."""
    count = len(waiting(gateway, name))
    result = agent.exec(name, *command, **options)
    [request] = wait_until(lambda: waiting(gateway, name)[count:], "the command waits")
    return request["id"], result


def test_a_key_decides_the_command_that_is_shown_and_no_other(gateway, agent, name, term):
    first, approved = hold(gateway, agent, name, "sh", stdin=b"echo $A\n", env={"A": "b c"})
    second, elsewhere = hold(gateway, agent, name, "echo", "second")
    third, rejected = hold(gateway, agent, name, "echo", "third")

    term.decide("a", f"Request {first}", "Waiting 3", agent.name, "'A=b c'", "| echo $A")
    assert approved.result().stdout == "b c\n"

    term.expect(f"Request {second}", f"Approved request {first}")
    term.await_keys()
    with term.pressing_just_after("a"):
        gateway.cli("approval", "reject", second)
    term.expect(f"Request {second}", "Rejected by admin", without=["Approved"])
    assert elsewhere.result().exit_code == 126

    term.press("Down", "a")
    term.expect(f"Request {third}", "the key came along with others")
    assert request_of(gateway, name)["id"] == third

    term.decide("x", "Waiting 1")
    term.expect(f"Rejected request {third}", "Nothing to decide")
    assert rejected.result().exit_code == 126


def test_every_row_is_shown_as_text_before_it_can_be_approved(gateway, agent, name, term):
    lines = ["#\x1b[2J\x1b]0;title\x07\rCommand ls", "# a\u202eb\u200bc 漢字"]
    lines += [f"# line {number}." for number in range(50)] + ["echo end"]
    _, held = hold(gateway, agent, name, "sh", stdin="\n".join(lines).encode())

    term.expect(r"! #\x1b[2J\x1b]0;title\x07\x0dCommand ls", "漢字", without=["\u202e", "\u200b"])
    term.press("Enter", "End")
    term.expect("| echo end", "read on", without=["line 20."])
    term.press("a")
    term.expect("there is more to read")

    term.press("Space")
    term.expect("line 20.", without=["echo end"])
    term.resize((8, 30))
    term.expect("too small")
    term.press("a")
    term.resize((110, 160))
    term.press("Escape")
    term.expect("Sandboxes", "line 0.", "echo end")
    assert not held.done()

    term.decide("a")
    assert held.result().stdout == "end\n"


def test_a_denial_is_shown_and_its_draft_is_approved_as_it_was_read(gateway, sandbox, term):
    name = sandbox.sandbox.name

    def drafts():
        return gateway.stub.GetDraftPolicy(
            pb.GetDraftPolicyRequest(workspace_scope=SCOPE, sandbox=name)
        ).chunks

    assert status_of(sandbox, f"https://{HOST}") == 403
    term.expect(name, "Ready", f"DENIED  {HOST}:443", f"host: {HOST}", "/usr/bin/curl")
    term.expect(f"draft  {HOST}:443: any traffic")
    term.await_keys()

    [draft] = drafts()
    draft.proposed_rule.endpoints.add(host="unseen.example.com", port=443)
    with term.pressing_just_after("a"):
        gateway.stub.EditDraftChunk(
            pb.EditDraftChunkRequest(
                workspace_scope=SCOPE,
                sandbox=name,
                chunk_id=draft.id,
                proposed_rule=draft.proposed_rule,
            )
        )
    term.expect("host: unseen.example.com", "Cannot approve it")
    assert drafts()[0].status == "pending"

    term.decide("a")
    term.expect("Approved rule", "Nothing to decide")
    wait_until(lambda: status_of(sandbox, f"https://{HOST}") == 200, "the rule is in force")
    term.expect("ALLOWED")
    term.press("d")
    term.expect("DENIED", without=["ALLOWED"])


def test_an_open_view_does_not_widen_what_approve_all_takes(gateway, sandbox, term):
    name = sandbox.sandbox.name

    assert status_of(sandbox, f"https://{HOST}") == 403
    wait_until(lambda: HOST in gateway.cli("rule", "get", name).stdout, "the draft is listed")
    assert status_of(sandbox, "https://later.example.com") == 403
    term.expect("Waiting 2")

    assert "1 chunk(s) approved, 1 skipped" in gateway.cli("rule", "approve-all", name).stdout
    term.expect("Waiting 1", "Decided or withdrawn elsewhere")


def test_it_goes_on_when_its_gateway_is_back(gateway, agent, name, term):
    request, _ = hold(gateway, agent, name, "echo", "later")
    term.expect(f"Request {request}")

    gateway.kill()
    term.expect("○ connecting", "closed")
    gateway.start()

    term.decide("a", "● live", f"Request {request}", "Waiting 1")
    term.expect(f"Approved request {request}")
    assert agent.exec(name, "echo", "later").result().stdout == "later\n"


def test_a_user_sees_sandboxes_but_no_commands(gateway, agent, name):
    request, _ = hold(gateway, agent, name, "true")

    with Term(TERM, agent.env, size=(40, 132)) as term:
        term.expect(name, "needs approval", "only admins see commands", without=[request])
        term.press("BTab")
        term.expect(json.loads(gateway.cli("sandbox", "get", name, "-o", "json").stdout)["id"])


@pytest.mark.parametrize(
    ("end", "status"),
    [
        pytest.param(lambda terminal: terminal.type("q"), 0, id="q"),
        pytest.param(lambda terminal: terminal.type("\x03"), -signal.SIGINT, id="Ctrl-C"),
        pytest.param(lambda terminal: terminal.process.terminate(), -signal.SIGTERM, id="kill"),
    ],
)
def test_the_terminal_is_left_as_it_was_found(gateway, end, status):
    with Terminal(TERM, gateway.env) as terminal:
        terminal.expect("live")
        end(terminal)
        assert terminal.wait() == status
        assert LEAVE_SCREEN in terminal.shown


def test_it_says_what_it_lacks(gateway):
    assert "needs a terminal" in gateway.cli("term", check=False).stderr
    assert "auto, dark, light" in gateway.cli("term", "--theme", "pink", check=False).stderr

    for flags, env, cause in [
        ([], {"TERM": "dumb"}, 'the type "dumb"'),
        # ncurses loses a block of its own when it does not know the type.
        ([], {"TERM": "unheard-of", "LSAN_OPTIONS": "detect_leaks=0"}, 'the type "unheard-of"'),
        (["--workspace", "absent"], {}, "absent"),
    ]:
        with Terminal([*TERM, *flags], gateway.env | env) as terminal:
            terminal.expect(cause)
            assert terminal.wait() == 1


def test_other_commands_load_no_terminal_library():
    libraries = programs.run(["ldd", programs.BIN / "openshell"]).stdout
    assert "libc.so" in libraries
    assert "curses" not in libraries
    assert "tinfo" not in libraries
