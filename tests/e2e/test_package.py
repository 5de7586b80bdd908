"""What `cmake --install` and the .deb hold. test_package_debian.py installs the latter."""

import json
import re
import shutil
import socket

import pytest

from harness import installed
from harness.programs import BIN, ROOT, client_environment, run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PROGRAMS = sorted(path.name for path in [*BIN.glob("nacre-*"), *BIN.glob("openshell*")])

USE_SANDBOX = """
import langchain_nacre

with langchain_nacre.NacreSandbox(root_dir="work") as backend:
    print(backend.execute("echo $((6 * 7)) | tee answer").output.strip(), langchain_nacre.__file__)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    run(["cmake", "--install", installed.BUILD, "--prefix", folder])
    return folder


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_position_independent_and_has_full_relro(prefix, name):
    program = prefix / "libexec/nacre" / name
    headers = run(["readelf", "--wide", "--segments", "--dynamic", program]).stdout

    assert re.search(r"FLAGS_1\).* NOW .*PIE", headers)
    assert "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK .* RW +0x", headers)
    assert not re.search("TEXTREL|RPATH|RUNPATH", headers)


def test_every_file_is_compiled_with_stack_protection_and_fortified():
    """A static program has the C library's checks in it whether or not our own code calls them."""
    for entry in json.loads((installed.BUILD / "compile_commands.json").read_text()):
        assert " -fstack-protector-strong " in entry["command"], entry
        assert re.search(r" -O[23s] .* -D_FORTIFY_SOURCE=2 ", entry["command"]), entry


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_calls_the_checks(prefix, name):
    symbols = run(["nm", prefix / "libexec/nacre" / name]).stdout

    assert "__stack_chk_fail" in symbols
    assert re.search(r" __\w+printf_chk\b", symbols)


def test_an_installed_gateway_runs_the_main_job(prefix):
    installed.check_prefix(prefix)


def test_the_cli_can_be_installed_alone(tmp_path):
    run(["cmake", "--install", installed.BUILD, "--prefix", tmp_path, "--component", "cli"])

    assert "sandbox" in run([tmp_path / "bin/nacre", "--help"]).stdout
    assert not list(tmp_path.rglob("openshell-gateway*"))


@pytest.mark.parametrize(
    ("page", "command"),
    [
        ("man1/openshell.1", "openshell sandbox create"),
        ("man1/nacre.1", "openshell workspace member add"),
        ("man8/openshell-gateway.8", "openshell-gateway"),
        ("man8/openshell-gateway.8", "openshell-gateway restore"),
    ],
)
def test_a_man_page_has_the_flags_of_the_help(prefix, page, command):
    source = run(["zcat", prefix / f"share/man/{page}.gz"]).stdout
    shown = run(["groff", "-k", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n"], input=source)
    program, *words = command.split()
    flags = set(re.findall(r"--[\w-]+", run([prefix / "bin" / program, *words, "--help"]).stdout))

    assert shown.stderr == ""
    assert command in shown.stdout
    assert flags
    assert flags <= set(re.findall(r"--[\w-]+", shown.stdout))


@pytest.mark.parametrize("name", ["openshell", "nacre"])
def test_completions_are_where_shells_look(prefix, name):
    for shell, path in {
        "bash": f"bash-completion/completions/{name}",
        "fish": f"fish/vendor_completions.d/{name}.fish",
        "zsh": f"zsh/site-functions/_{name}",
    }.items():
        script = run([prefix / "bin" / name, "completions", shell]).stdout
        assert (prefix / "share" / path).read_text() == script


def test_the_package_has_every_program_and_depends_on_their_libraries(tmp_path):
    package = installed.make_package(tmp_path)
    run(["dpkg-deb", "--extract", package, tmp_path / "root"])
    depends = run(["dpkg-deb", "--field", package, "Depends"]).stdout
    usr = tmp_path / "root/usr"

    assert sorted(path.name for path in (usr / "libexec/nacre").iterdir()) == PROGRAMS
    dynamic = run(["readelf", "--dynamic", *(usr / "libexec/nacre").iterdir()]).stdout
    libraries = set(re.findall(r"Shared library: \[(lib.*)\]", dynamic))
    strings = (usr / "libexec/nacre/openshell-gateway").read_text("latin-1")
    libraries |= set(re.findall(r"lib(?:archive|curl|pq)\.so\.\d+", strings))
    owners = run(["dpkg-query", "--search", *(f"*/lib/*-linux-gnu/{each}" for each in libraries)])
    packages = set(re.findall(r"(?m)^([^: ]+):", owners.stdout))
    assert {"libc6", "libpq5", "libsqlite3-0"} <= packages <= set(re.split(r"[\s,]+", depends))

    for unit in "lib/systemd/system", "share/systemd/user":
        text = (usr / unit / "openshell-gateway.service").read_text()
        assert 'ExecStart="/usr/bin/openshell-gateway"' in text
    profile = (usr / "share/nacre/apparmor/nacre-launcher").read_text()
    assert '"/usr/libexec/nacre/nacre-launcher"' in profile


def test_the_gateway_tells_its_service_manager_when_it_serves(new_gateway, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        new_gateway(env={"NOTIFY_SOCKET": manager.getsockname()}).start()

        assert manager.recv(100) == b"READY=1"


def as_wheel(pip, source):
    run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", source, source / "python"])
    return next(source.glob("*.whl"))


def as_git_url(_, source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]:
        run([*git, *command])
    return f"git+{source.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("publish", [as_wheel, pytest.param(as_git_url, marks=pytest.mark.long)])
def test_langchain_nacre_runs_away_from_the_checkout(prefix, tmp_path, publish):
    """dcode's environment has its dependencies and what builds it, so no index is asked."""
    python = client_environment("dcode") / "bin/python"
    pip = [python, "-m", "pip", "--disable-pip-version-check"]
    source = shutil.copytree(ROOT / "python", tmp_path / "source/python").parent
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    run([*pip, "install", *flags, publish(pip, source)])
    shutil.rmtree(source)
    (tmp_path / "home/work").mkdir(parents=True)

    env = {"HOME": tmp_path / "home", "PATH": f"{prefix}/bin:/usr/bin"}
    env["PYTHONPATH"] = tmp_path / "site"
    output = run([python, "-c", USE_SANDBOX], env=env, cwd=tmp_path / "home").stdout

    assert output == f"42 {tmp_path}/site/langchain_nacre/__init__.py\n"
    assert (tmp_path / "home/work/answer").read_text() == "42\n"


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_a_clone_builds_installs_and_runs_without_its_source(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run(["git", "clone", ROOT.as_uri(), clone])
    run(["cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DNACRE_TESTS=OFF"], cwd=clone)
    run(["cmake", "--build", "build"], cwd=clone, timeout=3000)
    run(["cmake", "--install", "build", "--prefix", prefix], cwd=clone)
    shutil.rmtree(clone)

    installed.check_prefix(prefix)


@pytest.mark.long
def test_apparmor_4_compiles_the_profile(prefix, tmp_path):
    """Ubuntu 24.04 has version 4, as Debian 13 does. Nothing is loaded into the kernel."""
    unpack = '. "$0/scripts/setup.sh"; unpack_debian "$1" trixie "$(dpkg --print-architecture)" '
    run(["bash", "-c", unpack + "apparmor libc6 libzstd1", ROOT, tmp_path], timeout=500)
    [loader] = tmp_path.glob("usr/lib/*-linux-gnu/ld-linux*")
    parser = [loader, "--library-path", loader.parent, tmp_path / "usr/sbin/apparmor_parser"]
    base = tmp_path / "etc/apparmor.d"
    flags = ["--config-file=/dev/null", "--skip-kernel-load", "--skip-cache", "--base", base]
    flags += ["--kernel-features", base / "abi/4.0", "--debug"]

    rules = run([*parser, *flags, prefix / "share/nacre/apparmor/nacre-launcher"]).stdout

    assert re.search(r"Name:\s+nacre-launcher", rules)
    assert "userns" in rules
