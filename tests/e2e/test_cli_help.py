"""What the CLI does without a gateway."""

import json
import re

import pytest

from harness import programs


@pytest.fixture
def env(tmp_path):
    return {"XDG_CONFIG_HOME": str(tmp_path), "PATH": f"{programs.BIN}:/usr/bin:/bin"}


def run(env, *command):
    return programs.run(command, env=env, check=False)


def test_help_is_the_same_however_it_is_asked_for(env):
    lines = ("sandbox exec --help", "help sandbox exec", "sb help exec", "-h sb exec")
    [page] = {run(env, "openshell", *line.split()).stdout for line in lines}
    assert "--workdir FOLDER" in page
    assert "$ openshell sandbox exec" in page


def listed(page, pattern):
    section = re.search(r"^commands:?\n(.*?)\n\n", page, re.M | re.S | re.I)
    return re.findall(pattern, section[1], re.M) if section else []


def test_every_page_has_an_example_of_its_command(env):
    pending = [[]]
    for path in pending:
        page = run(env, "openshell", *path, "--help").stdout
        assert " ".join(["$ openshell", *path]) in page
        pending += [[*path, name] for name in listed(page, r"^  (\S+)") if name != "help"]
    assert len(pending) > 20


def test_it_is_installed_under_both_names(env, tmp_path):
    prefix = tmp_path / "prefix"
    programs.run(["cmake", "--install", programs.BIN.parent, "--prefix", prefix, "--component=cli"])
    for name in ("openshell", "nacre"):
        assert run(env, prefix / "bin" / name, "--version").stdout.startswith(f"{name} 0.")


def test_it_goes_by_the_name_it_was_started_with(env):
    assert "$ nacre sandbox create" in run(env, "nacre").stdout
    assert run(env, "nacre", "sandbox", "-V").stdout.startswith("nacre 0.")


@pytest.mark.parametrize(
    "line",
    [
        "sandbox lsit",
        "sandbox delete",
        "sandbox delete a --all",
        "sandbox create --gpu 0",
        "sandbox create -o json -- true",
        "sandbox exec -n a --timeout soon true",
        "completions tcsh",
        "status --gateway-insecure",
        "sandbox create --approval-mode auto",
        "sandbox create --driver-config-json []",
        "sandbox upload a",
        "gateway add https://gateway.invalid --oidc-audience api",
        "sandbox create --forward web",
        "sandbox connect a --editor ed",
        "forward start 65536 a",
        "forward start 0 a",
        "forward service a",
        "forward service a --target-port 80 --target-host example.invalid",
    ],
)
def test_a_wrong_command_line_gives_2_and_the_usage(env, line):
    result = run(env, "openshell", *line.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert "Usage: openshell " in result.stderr


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("policy prove --policy a.yaml --credentials b.yaml", "policy prove"),
        ("provider create --name a --type google-vertex-ai --from-gcloud-adc", "--from-gcloud-adc"),
        ("ssh-proxy --sandbox-id a --token b", "--token and --sandbox-id"),
    ],
)
def test_what_only_nvidias_cli_does_is_refused_by_name(env, line, named):
    result = run(env, "openshell", *line.split())
    assert result.returncode == 2
    assert re.search(f"{named} (is|are) refused", result.stderr)


def test_with_no_gateway_it_says_how_to_get_one(env):
    result = run(env, "openshell", "sandbox", "list")
    assert result.returncode == 1
    assert "openshell-gateway" in result.stderr
    assert "gateway join" in result.stderr

    status = run(env, "openshell", "status", "-o", "json")
    assert json.loads(status.stdout) == {"status": "not_configured"}
    assert "No gateways found" in run(env, "openshell", "gateway", "list").stdout


def test_output_that_cannot_be_written_is_an_error(env):
    result = run(env, "sh", "-c", "openshell --help > /dev/full")
    assert result.returncode == 1
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("sa", ["sandbox"]),
        ("-g x sb de", ["delete"]),
        ("sandbox create --no-t", ["--no-tty"]),
        ("sandbox list -o ''", ["table", "json", "yaml"]),
        ("completions z", ["zsh"]),
        ("sandbox exec -- ls --", []),
    ],
)
def test_bash_completes(env, words, expected):
    script = f"""
        source <(openshell completions bash)
        COMP_WORDS=(openshell {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _openshell; echo "${{COMPREPLY[@]}}"
    """
    assert run(env, "bash", "-c", script).stdout.split() == expected
