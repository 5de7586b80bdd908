"""Policy files, through our CLI and NVIDIA's."""

import codecs
import json

import pytest

from harness.calls import python
from harness.gateway import WORKSPACE
from harness.policies import config, rules, saved, set_policy, shown
from harness.programs import RELEASES_WITH_CLI

CLIS = (None, *RELEASES_WITH_CLI)

CLEAN = """\
version: 1
network_policies:
  api:
    binaries:
      - path: /usr/bin/curl
    endpoints:
      - host: api.example.com
        port: 443
        protocol: rest
        enforcement: enforce
        access: read-only
        deny_rules:
          - method: GET
            path: /private/**
  git:
    binaries:
      - path: /usr/bin/curl
    endpoints:
      - host: git.example.com
        ports: [22, 443]
        tls: skip
      - host: "*.example.org"
        port: 443
        allowed_ips: [10.0.0.0/8]
        protocol: rest
        enforcement: audit
        rules:
          - allow: {method: GET, path: /refs, query: {service: git-*, tag: {any: [v1, "2"]}}}
"""

BINARIES = "binaries:\n      - path: /usr/bin/curl\n"
AS_SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "comments": "# Ours\n---\n" + CLEAN.replace("\n", "  # why\n"),
    "anchors": CLEAN.replace(BINARIES, "binaries: &curl [{path: /usr/bin/curl}]\n", 1).replace(
        BINARIES, "binaries: *curl\n"
    ),
    "flow": CLEAN.replace(BINARIES, "binaries: [{ path: /usr/bin/curl }]\n"),
    "quoted port": CLEAN.replace("port: 443", 'port: "443"'),
    "upper-case host": CLEAN.replace("api.example.com", "API.Example.COM"),
}

BOMB = "version: 1\na0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)
ENDPOINT = "network_policies.api.endpoints[0]"
FAULTS = {
    "wrong word": (
        CLEAN.replace(": enforce", ": enforced"),
        [f"policy.yaml:10: {ENDPOINT}.enforcement", "enforce, audit"],
    ),
    "unknown key": (CLEAN.replace("access:", "acess:"), [f"policy.yaml:11: {ENDPOINT}", "access"]),
    "mapping for a list": (
        CLEAN.replace("- method", "  method"),
        ["policy.yaml:1", f"{ENDPOINT}.deny_rules", "list"],
    ),
    "duplicate key": (CLEAN.replace("  git:", "  api:"), ["policy.yaml:15", "api"]),
    "alias bomb": (BOMB, ["policy.yaml:", "alias"]),
    "signing with no protocol": (
        CLEAN.replace("tls: skip", "credential_signing: sigv4"),
        ["policy.yaml:21", "credential_signing", "protocol: rest"],
    ),
    "every host": (CLEAN.replace("*.example.org", "*"), ["policy.yaml:22", "endpoints[1].host"]),
    "a whole domain": (CLEAN.replace("*.example.org", "*.com"), ["policy.yaml:22", "*.com"]),
    "empty": ("", ["policy.yaml", "version"]),
}

CONFINED = """\
version: 1
filesystem_policy:
  read_only: [/usr, /bin, /lib, /lib64, /etc, /proc, /no/such/path, /sandbox]
  read_write: [/tmp, /dev/null]
landlock: {compatibility: hard_requirement}
"""


@pytest.fixture(scope="module")
def clean(gateway):
    """The name of a sandbox whose policy is CLEAN."""
    name = gateway.create().sandbox.name
    set_policy(gateway, name, CLEAN)
    return name


@pytest.mark.every_driver
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_means_what_the_clean_one_means(gateway, clean, form):
    assert "Policy unchanged (version 2" in set_policy(gateway, clean, AS_SAVED[form]).stderr


@pytest.mark.every_driver
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_with_its_place_and_the_old_policy_stays(gateway, clean, fault):
    text, words = FAULTS[fault]
    before = config(gateway.stub, clean)
    result = set_policy(gateway, clean, text, check=False)

    assert result.returncode == 1
    for word in words:
        assert word in result.stderr
    assert config(gateway.stub, clean) == before


@pytest.mark.every_driver
@pytest.mark.parametrize("release", CLIS)
def test_what_get_prints_can_be_set_again(gateway, clean, release):
    printed = gateway.cli("policy", "get", clean, "--full", release=release).stdout
    piped = gateway.cli("policy", "set", clean, "--policy", "-", input=printed)

    assert "Policy unchanged" in piped.stderr
    for writer in CLIS:
        body = printed.split("---\n")[1]
        assert "Policy unchanged" in set_policy(gateway, clean, body, release=writer).stderr


def test_an_error_below_the_heading_names_the_files_line(gateway, clean):
    printed = gateway.cli("policy", "get", clean, "--full").stdout.replace("access:", "acess:")
    line = printed[: printed.index("acess")].count("\n") + 1

    assert f"policy.yaml:{line}:" in set_policy(gateway, clean, printed, check=False).stderr


@pytest.mark.parametrize("writer", RELEASES_WITH_CLI)
def test_every_generation_reads_the_policy_that_another_set(gateway, clean, sandbox, writer):
    name = sandbox.sandbox.name
    path = saved(gateway, CLEAN)
    result = gateway.cli("policy", "set", name, "--policy", path, "--wait", release=writer)
    read = [shown(gateway, "policy", "get", name, "--full", release=reader) for reader in CLIS]

    assert "Policy version 2 loaded" in result.stderr
    assert config(gateway.stub, name).policy == config(gateway.stub, clean).policy
    assert read[0]["policy"] == read[1]["policy"] == read[2]["policy"]
    assert read[0]["policy"]["network_policies"]["api"]["endpoints"][0]["enforcement"] == "enforce"


def test_every_cli_makes_the_same_of_an_update(gateway):
    steps = [
        "--add-endpoint api.example.com:443:read-only:rest:enforce --binary /usr/bin/curl",
        "--add-allow api.example.com:443:post:/v1/** --add-deny api.example.com:443:GET:/admin",
        "--add-endpoint db.example.com:5432::::allowed-ip=10.1.0.0/16 --binary /a --rule-name db",
        "--add-endpoint a.example.com:80 --add-endpoint b.example.com:80 --binary /b",
        "--remove-endpoint a.example.com:80 --remove-rule allow_b_example_com_80",
    ]
    policies = []
    for release in CLIS:
        name = gateway.create().sandbox.name
        # Options came after the first release.
        for step in steps:
            old = release == "0.0.72" and "allowed-ip" in step
            gateway.cli("policy", "update", name, *step.split(), release=None if old else release)
        policies.append(shown(gateway, "policy", "get", name, "--full")["policy"])
        assert "Superseded" in gateway.cli("policy", "list", name, release=release).stdout

    api = policies[0]["network_policies"]["allow_api_example_com_443"]["endpoints"][0]
    assert policies[0] == policies[1] == policies[2]
    assert list(policies[0]["network_policies"]) == ["allow_api_example_com_443", "db"]
    assert {"allow": {"method": "POST", "path": "/v1/**"}} in api["rules"]
    assert api["deny_rules"] == [{"method": "GET", "path": "/admin"}]


def test_a_dry_run_prints_the_result_and_changes_nothing(gateway, clean):
    result = gateway.cli("policy", "update", clean, "--remove-rule", "git", "--dry-run")

    assert "api.example.com" in result.stdout
    assert "git.example.com" not in result.stdout
    assert [entry["version"] for entry in shown(gateway, "policy", "list", clean)] == [2, 1]


@pytest.mark.parametrize("release", CLIS)
def test_the_global_policy_and_settings_through_each_cli(gateway, clean, release):
    def cli(words, **options):
        return gateway.cli(*words.split(), release=release, **options)

    def setting():
        return json.loads(cli(f"settings get {clean} --json").stdout)["settings"][key]

    key = "providers_v2_enabled"
    setting_it = f"policy set --global --policy {saved(gateway, rules('all.test'))}"
    assert "--yes" in cli(setting_it, check=False).stderr

    cli(f"{setting_it} --yes")
    assert "all.test" in cli("policy get --global --full").stdout
    assert "Loaded" in cli("policy list --global").stdout
    assert shown(gateway, "policy", "get", clean, release=release)["policy_source"] == "global"
    cli("policy delete --global --yes")
    assert shown(gateway, "policy", "get", clean, release=release)["policy_source"] == "sandbox"

    cli(f"settings set {clean} --key {key} --value no")
    cli(f"settings set --global --yes --key {key} --value yes")
    assert setting() == {"value": "true", "scope": "global"}
    assert f"{key} = true" in cli("settings get --global").stdout
    cli(f"settings delete --global --yes --key {key}")
    assert setting() == {"value": "false", "scope": "sandbox"}
    cli(f"settings delete {clean} --key {key}")
    assert setting() == {"value": "<unset>", "scope": "unset"}

    lacking = cli(f"settings set {clean} --key proposal_approval_mode --value auto", check=False)
    assert (lacking.returncode, "only be manual" in lacking.stderr) == (1, True)


def test_rules_that_only_audit_draw_a_warning(gateway, sandbox):
    name = sandbox.sandbox.name
    result = set_policy(gateway, name, rules("a.test", protocol="rest", access="read-only"))

    assert "only logged" in result.stderr
    for release in CLIS:
        assert "only logged" in gateway.cli("logs", name, "--level", "warn", release=release).stdout


def test_check_needs_no_gateway(new_gateway):
    nowhere = new_gateway()
    hosts = ("*-api.example.com", "*.example.com", "**.example.com")
    report = shown(nowhere, "policy", "check", saved(nowhere, rules(*hosts)))
    faulty = nowhere.cli("policy", "check", "-", input="version: 1\n\x1b[2J: 1", check=False)

    assert set(report["policy"]["network_policies"]) == set(hosts)
    assert len(report["warnings"]) == 3
    assert (faulty.returncode, "stdin:2" in faulty.stderr) == (1, True)
    assert "\x1b" not in faulty.stderr


def test_json_has_an_option_that_is_off_as_false(new_gateway):
    nowhere = new_gateway()
    endpoint = """{host: mcp.test, port: 443, protocol: mcp, mcp: {strict_tool_names: false},
        rules: [allow: {method: "false"}]}"""
    text = f"version: 1\nnetwork_policies: {{tools: {{endpoints: [{endpoint}]}}}}"
    report = shown(nowhere, "policy", "check", saved(nowhere, text))
    [written] = report["policy"]["network_policies"]["tools"]["endpoints"]

    assert written["mcp"] == {"strict_tool_names": False}
    assert written["rules"] == [{"allow": {"method": "false"}}]


@pytest.mark.every_driver
def test_commands_run_as_the_policys_user_or_not_at_all(gateway, driver):
    policy = saved(gateway, "version: 1\nprocess: {run_as_user: 1234, run_as_group: 4321}")
    command = ["sh", "-c", "echo $(id -u):$(id -g)"]
    result = gateway.cli("sandbox", "create", "--policy", policy, "--", *command, check=False)

    if driver.name == "local":
        assert (result.returncode, "process.run_as_user" in result.stderr) == (1, True)
    else:
        assert result.stdout.splitlines()[-1] == "1234:4321"


@pytest.mark.every_driver
def test_files_are_as_the_policy_says_although_a_path_is_missing(gateway):
    env = gateway.env | {"OPENSHELL_SANDBOX_POLICY": saved(gateway, CONFINED)}
    gateway.cli("sandbox", "create", "--name", "confined", env=env)
    confined = gateway.client.get_session("confined", workspace=WORKSPACE)

    attempts = """
        import os
        for attempt in (
            lambda: open("/tmp/new", "w"),
            lambda: os.listdir("/sandbox"),
            lambda: open("/sandbox/new", "w"),
            lambda: os.listdir("/var"),
        ):
            try:
                attempt()
                print("allowed")
            except PermissionError:
                print("denied")
    """
    assert python(confined, attempts).split() == ["allowed", "allowed", "denied", "denied"]
    assert "Landlock ABI" in gateway.cli("sandbox", "get", "confined").stdout
