"""Denials become drafts, which a person decides on."""

import contextlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto.openshell_pb2_grpc import OpenShellStub

from harness.calls import refused, sh
from harness.clients import Client, channel_as
from harness.gateway import SCOPE, wait_until
from harness.network import allowing, decisions, set_policy, status_of
from harness.policies import CURL, config, rules, saved, shown
from harness.programs import RELEASES_WITH_CLI, run
from harness.providers import create_provider, new_secret
from harness.replicas import Replicas

HOST, OTHER = "api.example.com", "other.example.com"
URL, OTHER_URL = f"https://{HOST}", f"https://{OTHER}"
READ_ONLY = {
    "host": HOST,
    "port": 443,
    "protocol": "rest",
    "enforcement": "NETWORK_ENFORCEMENT_MODE_ENFORCE",
    "access": "NETWORK_ACCESS_PRESET_READ_ONLY",
}


class Drafts:
    """Those of one sandbox, through SDK 0.1.7's stub."""

    def __init__(self, gateway, sandbox):
        self.gateway, self.sandbox, self.name = gateway, sandbox, sandbox.sandbox.name

    def call(self, method, **fields):
        request = getattr(pb, f"{method}Request")(
            workspace_scope=SCOPE, sandbox=self.name, **fields
        )
        return getattr(self.gateway.stub, method)(request)

    def listed(self, status=""):
        return list(self.call("GetDraftPolicy", status_filter=status).chunks)

    def awaited(self, count):
        wait_until(lambda: len(self.listed()) >= count, f"there are {count} drafts")
        chunks = self.listed()
        assert len(chunks) == count, chunks
        return chunks

    def denied(self, url, *options):
        """The draft that the request adds."""
        count = len(self.listed())
        assert status_of(self.sandbox, url, *options) == 403
        return self.awaited(count + 1)[-1]

    def events(self):
        return [entry.event_type for entry in self.call("GetDraftHistory").entries]

    def rule_names(self):
        return set(config(self.gateway.stub, self.name).policy.network_policies)

    def cli(self, verb, *flags, **options):
        return self.gateway.cli("rule", verb, self.name, *flags, **options)


@pytest.fixture(scope="module")
def gateway(network, network_gateway):
    network.serve(HOST)
    network.serve(OTHER)
    return network_gateway


@pytest.fixture
def drafts(gateway, sandbox):
    return Drafts(gateway, sandbox)


@pytest.fixture
def inspected(gateway, drafts):
    set_policy(gateway, drafts.sandbox, allowing(READ_ONLY, binaries=[CURL]))
    return drafts


@pytest.mark.parametrize("release", [None, *RELEASES_WITH_CLI])
def test_each_cli_lists_approves_rejects_and_clears(drafts, release):
    def cli(*words):
        return drafts.cli(*words, release=release).stdout

    assert "No network rules" in cli("get")
    first = drafts.denied(URL)
    assert status_of(drafts.sandbox, URL) == 403
    wait_until(lambda: drafts.listed()[0].hit_count == 2, "the second denial is counted")

    listing = cli("get", "--status", "pending")
    assert all(text in listing for text in (first.id, f"{HOST}:443", CURL, "first seen"))
    assert "1970" not in listing

    assert "Policy version: 2" in cli("approve", "--chunk-id", first.id)
    assert status_of(drafts.sandbox, URL) == 200

    cli("reject", "--chunk-id", first.id, "--reason", "not today")
    assert status_of(drafts.sandbox, URL) == 403

    drafts.denied(OTHER_URL)
    drafts.denied(f"{OTHER_URL}:5432")
    assert "1 chunk(s) approved, 1 skipped" in cli("approve-all")
    assert (status_of(drafts.sandbox, OTHER_URL), status_of(drafts.sandbox, URL)) == (200, 403)

    assert "1 pending chunk(s) cleared" in cli("clear")
    assert [chunk.status for chunk in drafts.listed()] == ["rejected", "approved"]
    assert f"Rule {first.rule_name} rejected by " in cli("history")
    assert drafts.listed("rejected")[0].rejection_reason == "not today"


EDIT_AND_UNDO = """
    import openshell, sys
    from openshell._proto import openshell_pb2 as pb
    where = {"name": sys.argv[2]} | ({} if sys.argv[1] == "0.0.72" else {"workspace": "default"})
    with openshell.SandboxClient.from_active_cluster() as client:
        stub = client._stub
        [chunk] = stub.GetDraftPolicy(pb.GetDraftPolicyRequest(**where)).chunks
        assert chunk.proposed_rule.endpoints[0].enforcement == "enforce"
        assert chunk.last_seen_ms >= chunk.created_at_ms > 0

        where["chunk_id"] = chunk.id
        chunk.proposed_rule.endpoints[0].rules[0].allow.method = "PUT"
        stub.EditDraftChunk(pb.EditDraftChunkRequest(proposed_rule=chunk.proposed_rule, **where))
        stub.ApproveDraftChunk(pb.ApproveDraftChunkRequest(**where))
        print(stub.UndoDraftChunk(pb.UndoDraftChunkRequest(**where)).policy_version)
"""


@pytest.mark.parametrize("release", RELEASES_WITH_CLI)
def test_the_older_sdks_edit_and_undo(gateway, inspected, release):
    inspected.denied(URL, "-XPOST")

    assert gateway.python(release, EDIT_AND_UNDO, release, inspected.name) == 4
    [chunk] = inspected.listed("pending")
    assert chunk.proposed_rule.endpoints[0].rules[0].allow.method == "PUT"
    assert inspected.events() == ["proposed", "edited", "approved", "undone"]


def test_an_approved_request_allows_only_that_and_undo_restores_the_policy(gateway, inspected):
    sandbox = inspected.sandbox
    before = config(gateway.stub, inspected.name).policy_hash
    chunk = inspected.denied(f"{URL}/items/**?key=hush", "-XPOST")
    assert "hush" not in str(chunk)
    assert not chunk.security_notes

    inspected.call("ApproveDraftChunk", chunk_id=chunk.id, review_token=chunk.review_token)
    assert status_of(sandbox, f"{URL}/items/**", "-XPOST") == 200
    assert status_of(sandbox, f"{URL}/items/1", "-XPOST") == 403
    assert status_of(sandbox, f"{URL}/items/**", "-XDELETE") == 403
    assert chunk.id in gateway.cli("audit", "--output", "json").stdout

    inspected.cli("undo", "--chunk-id", chunk.id[:8])
    assert config(gateway.stub, inspected.name).policy_hash == before
    assert status_of(sandbox, f"{URL}/items/**", "-XPOST") == 403


def test_another_program_is_flagged_and_its_name_is_no_pattern(inspected):
    sandbox = inspected.sandbox
    sh(sandbox, f"cp {CURL} '/tmp/*'; cp {CURL} /tmp/other; ! '/tmp/*' -sf {URL}")

    [chunk] = inspected.awaited(1)
    assert "can put any program" in chunk.security_notes
    assert "Rule test limits the requests" in chunk.security_notes
    assert inspected.call("ApproveAllDraftChunks").chunks_skipped == 1
    assert inspected.rule_names() == {"test"}

    inspected.cli("approve-all", "--include-security-flagged")
    sh(sandbox, f"'/tmp/*' -sf {URL} && ! /tmp/other -sf {URL}")


def test_a_private_address_takes_a_flagged_draft_of_its_own(network, drafts):
    server, url = network.serve("db.example.com", private=True), "https://db.example.com"
    drafts.call("ApproveDraftChunk", chunk_id=drafts.denied(url).id)

    second = drafts.denied(url)
    assert server.connections == 0
    assert second.proposed_rule.endpoints[0].allowed_ips == [server.address]
    assert server.address in second.security_notes
    assert "private" in drafts.denied(f"https://{server.address}").security_notes

    drafts.call("ApproveDraftChunk", chunk_id=second.id)
    assert status_of(drafts.sandbox, url) == 200


def test_what_no_rule_would_lift_is_not_proposed(gateway, drafts):
    denying = READ_ONLY | {"deny_rules": [{"method": "POST", "path": "/keys"}]}
    graphql = READ_ONLY | {"protocol": "graphql", "path": "/graphql"}
    set_policy(gateway, drafts.sandbox, allowing(denying, graphql))
    mutation = ["--json", json.dumps({"query": "mutation { wipe }"})]

    assert status_of(drafts.sandbox, f"{URL}/keys", "-XPOST") == 403
    assert status_of(drafts.sandbox, f"{URL}/graphql", *mutation) == 403
    assert status_of(drafts.sandbox, URL, "-H", f"Host: {OTHER}") == 403
    assert OTHER in drafts.denied(OTHER_URL).rationale


def test_an_edit_is_checked_and_voids_the_review_token(gateway, inspected):
    chunk = inspected.denied(f"{URL}/items/1", "-XPOST")
    which = ["--chunk-id", chunk.id]
    text = inspected.cli("show", *which).stdout

    def edit(new_text):
        return inspected.cli("edit", *which, "--policy", saved(gateway, new_text), check=False)

    assert "policy.yaml:" in edit(text.replace("enforce\n", "enforced\n")).stderr
    assert "one network rule" in edit(rules(HOST, OTHER)).stderr
    chunk.proposed_rule.endpoints[0].host = "*"
    with refused(StatusCode.INVALID_ARGUMENT, "host"):
        inspected.call("EditDraftChunk", chunk_id=chunk.id, proposed_rule=chunk.proposed_rule)
    assert inspected.events() == ["proposed"]

    assert edit("\ufeff" + text.replace("/items/1", "/items/*").replace("\n", "\r\n")).stdout
    stale = pb.DraftChunkApproval(chunk_id=chunk.id, review_token=chunk.review_token)
    with refused(StatusCode.FAILED_PRECONDITION, "edited"):
        inspected.call("ApproveAllDraftChunks", approvals=[stale])

    [edited] = shown(gateway, "rule", "get", inspected.name)
    assert edited["proposed_rule"]["endpoints"][0]["rules"][0]["allow"]["path"] == "/items/*"
    inspected.cli("approve", *which, "--review-token", edited["review_token"])
    assert status_of(inspected.sandbox, f"{URL}/items/2", "-XPOST") == 200


def test_approving_all_takes_only_what_was_seen(drafts):
    def deny_unseen(url):
        count = len(drafts.events())
        assert status_of(drafts.sandbox, url) == 403
        wait_until(lambda: len(drafts.events()) > count, "it is proposed")

    def approve_all():
        return drafts.cli("approve-all", release=RELEASES_WITH_CLI[-1]).stdout

    seen = drafts.denied(URL)
    deny_unseen(OTHER_URL)
    assert HOST in drafts.cli("show", "--chunk-id", seen.id).stdout
    assert "1 chunk(s) approved, 1 skipped" in approve_all()
    assert drafts.rule_names() == {seen.rule_name}

    # None of the pending has been seen, so this is a script that does not look.
    assert "1 chunk(s) approved, 0 skipped" in approve_all()


def test_anothers_edit_is_not_approved_unseen(gateway, drafts):
    chunk, colleague = drafts.denied(URL), Client(gateway, "--role", "admin").join()
    which = ["--chunk-id", chunk.id]
    colleague.cli("rule", "edit", drafts.name, *which, "--policy", saved(gateway, rules(OTHER)))

    refusal = drafts.cli("approve", *which, release=RELEASES_WITH_CLI[-1], check=False)
    assert "edited" in refusal.stderr
    assert drafts.call("ApproveAllDraftChunks", include_security_flagged=True).chunks_skipped == 1
    assert drafts.rule_names() == set()

    assert OTHER in drafts.cli("get").stdout
    drafts.cli("approve", *which)
    assert status_of(drafts.sandbox, OTHER_URL) == 200


def test_a_host_with_a_providers_secret_is_flagged(gateway, drafts):
    assert not drafts.denied(URL).security_notes

    create_provider(gateway, "crm", config=[f"endpoints={HOST}"], TOKEN=new_secret())
    gateway.cli("sandbox", "provider", "attach", drafts.name, "crm")
    assert "secret of provider crm" in drafts.cli("get").stdout
    assert drafts.call("ApproveAllDraftChunks").chunks_skipped == 1


def test_no_escape_of_a_sandbox_reaches_a_terminal(inspected):
    script = rf"""
        for name in $'\e[2J' $'\xc2\x9b2J' $'\xe2\x80\xae' $'a\nb'; do
            cp {CURL} "/tmp/$name" && "/tmp/$name" -s {OTHER_URL}
        done
        for path in %1b%5b2J %c2%9b2J %e2%80%ae $'\xc2\x9b' $'\e[2J'; do
            curl -s -XPOST --request-target "/$path" {URL}
        done
        curl -sg 'https://*.example.com' 'https://[a-z].example.com'
        curl -s -XPOST {URL}/last
    """
    sh(inspected.sandbox, script)
    wait_until(lambda: "/last" in str(inspected.listed()), "the last is proposed")

    chunks = inspected.listed()
    assert {chunk.binary for chunk in chunks} == {CURL}
    assert {chunk.proposed_rule.endpoints[0].host for chunk in chunks} == {HOST}
    assert any("%E2%80%AE" in chunk.rationale.upper() for chunk in chunks)
    for release in (None, *RELEASES_WITH_CLI):
        for verb in ("get", "history"):
            text = inspected.cli(verb, release=release).stdout
            assert not any(mark in text for mark in ("\x1b[2J", "\x9b", "\u202e"))


def test_decisions_are_refused_where_they_make_no_sense(gateway, drafts):
    with refused(StatusCode.FAILED_PRECONDITION, "no pending"):
        drafts.call("ApproveAllDraftChunks")
    with refused(StatusCode.INVALID_ARGUMENT, "status_filter"):
        drafts.listed("open")

    which = {"chunk_id": drafts.denied(URL).id}
    with refused(StatusCode.INVALID_ARGUMENT, "chunk_id"):
        drafts.call("ApproveDraftChunk")
    with refused(StatusCode.NOT_FOUND, "no draft"):
        drafts.call("ApproveDraftChunk", chunk_id=str(uuid.uuid4()))
    with refused(StatusCode.FAILED_PRECONDITION, "is pending"):
        drafts.call("UndoDraftChunk", **which)

    gateway.cli("policy", "set", "--global", "--yes", "--policy", saved(gateway, rules()))
    try:
        with refused(StatusCode.FAILED_PRECONDITION, "managed globally"):
            drafts.call("ApproveDraftChunk", **which)
    finally:
        gateway.cli("policy", "delete", "--global", "--yes")
    assert (drafts.events(), drafts.rule_names()) == (["proposed"], set())


def test_drafts_give_way_to_a_persons_changes_of_policy(gateway, drafts):
    chunk = drafts.denied(URL)
    drafts.call("ApproveDraftChunk", chunk_id=chunk.id)
    update = ["policy", "update", drafts.name]

    more = ["--add-endpoint", f"{OTHER}:443", "--binary", CURL]
    gateway.cli(*update, "--rule-name", chunk.rule_name, *more)
    with refused(StatusCode.FAILED_PRECONDITION, "no longer as draft"):
        drafts.call("UndoDraftChunk", chunk_id=chunk.id)

    gateway.cli(*update, "--remove-rule", chunk.rule_name)
    assert status_of(drafts.sandbox, URL) == 403
    wait_until(lambda: drafts.listed("pending"), "it is pending again")


def test_a_flood_is_bounded_and_decisions_at_once_are_all_kept(gateway, drafts):
    sh(drafts.sandbox, f"! curl -s '{URL}:[1001-1030]' 'https://h[1-80].example.com'")
    wait_until(lambda: len(decisions(gateway, drafts.sandbox)) == 110, "all are logged")

    chunks = drafts.awaited(100)
    assert sum(HOST in chunk.rationale for chunk in chunks) == 25
    assert "went without: 10" in drafts.cli("get").stderr

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: drafts.call("ApproveDraftChunk", chunk_id=each.id), chunks[:8]))
    listed = [pb.DraftChunkApproval(chunk_id=each.id) for each in chunks[7:10]]
    reply = drafts.call("ApproveAllDraftChunks", approvals=listed)
    assert (reply.chunks_approved, reply.chunks_skipped) == (2, 1)
    assert drafts.rule_names() == {chunk.rule_name for chunk in chunks[:10]}


def test_a_watcher_hears_of_drafts_and_decisions(gateway, drafts):
    drafts.call("RejectDraftChunk", chunk_id=drafts.denied(URL).id)

    request = pb.WatchSandboxRequest(
        workspace_scope=SCOPE, sandbox=drafts.name, follow_events=True, event_tail=2
    )
    stream = gateway.stub.WatchSandbox(request, timeout=60)
    updates = (each.draft_policy_update for each in stream if each.HasField("draft_policy_update"))
    heard = [next(updates), next(updates)]
    stream.cancel()
    assert [(each.new_chunks, each.total_pending) for each in heard] == [(1, 1), (0, 0)]


def test_drafts_are_decided_through_any_gateway_last_and_go_with_the_sandbox(
    postgres, network, driver, gateway
):
    with contextlib.closing(Replicas(postgres, driver, make=network.new_gateway)) as replicas:
        home, away = replicas.add(), replicas.add()
        drafts = Drafts(away, home.create())

        def stored():
            query = "SELECT count(*) FROM objects WHERE kind = 'drafts'"
            return int(run(["psql", "-XAt", replicas.url, "-c", query]).stdout)

        chunk = drafts.denied(URL)
        wait_until(stored, "the pending draft is stored")
        drafts.call("ApproveDraftChunk", chunk_id=chunk.id)
        assert status_of(drafts.sandbox, URL) == 200

        home.kill()
        drafts.gateway = home.start()
        assert [each.id for each in drafts.listed("approved")] == [chunk.id]
        drafts.call("UndoDraftChunk", chunk_id=chunk.id)
        assert drafts.rule_names() == set()

        home.cli("sandbox", "delete", drafts.name)
        assert stored() == 0


def test_a_sandboxs_id_does_not_carry_a_role_into_its_workspace(gateway):
    client = Client(gateway)
    client.join()
    gateway.cli("workspace", "create", "--name=theirs")
    member = ("--subject", client.name)
    gateway.cli("workspace", "member", "remove", "--workspace=default", *member)
    gateway.cli("workspace", "member", "add", "--workspace=default", *member, "--role=admin")
    gateway.cli("workspace", "member", "add", "--workspace=theirs", *member, "--role=user")
    request = pb.ClearDraftChunksRequest(sandbox=gateway.client.create(workspace="theirs").id)

    keys = ((client.keys / name).read_bytes() for name in ("tls.key", "tls.crt"))
    with channel_as(gateway, *keys) as channel, refused(StatusCode.PERMISSION_DENIED, '"theirs"'):
        OpenShellStub(channel).ClearDraftChunks(request)
