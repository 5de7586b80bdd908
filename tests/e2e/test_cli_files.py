"""`sandbox upload`, `sandbox download` and `sandbox create --upload`."""

import signal
import sys

import pytest

from harness import programs
from harness.calls import sh
from harness.gateway import wait_until
from harness.terminal import Terminal

GIT = "git -c user.name=test -c user.email=test@example.com -c init.defaultBranch=main"
DESCRIBE = "find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort"


@pytest.fixture
def here(gateway, tmp_path):
    """Runs a script in an empty folder of the host."""
    return lambda script: programs.run(["sh", "-ec", script], cwd=tmp_path, env=gateway.env).stdout


@pytest.fixture
def copy(gateway, sandbox, tmp_path):
    def run(way, *arguments, **options):
        name = sandbox.sandbox.name
        return gateway.cli("sandbox", way, name, *arguments, cwd=tmp_path, umask=0o22, **options)

    return run


def uploaded(sandbox, folder="."):
    return set(sh(sandbox, f"find {folder} -type f -printf '%P\\n'").splitlines())


@pytest.mark.every_driver
def test_a_file_goes_where_cp_would_put_it(copy, here, sandbox):
    here("echo 1 > a.json; echo 2 > ./--x; mkdir folder")
    assert "Upload complete: 1 file, 2 B" in copy("upload", "a.json", "/tmp/b.json").stderr
    for destination in ("/tmp", "/tmp/new/", "/tmp/b.json"):
        copy("upload", "a.json", destination)
    copy("upload", "--", "--x")
    assert uploaded(sandbox, "/tmp") == {"a.json", "b.json", "new/a.json"}

    for destination in ((), ("c.json",), ("folder",), ("new/",)):
        copy("download", "/tmp/b.json", *destination)
    copy("download", "--", "--x", "folder")
    assert here("cat b.json c.json folder/b.json new/b.json folder/--x") == "1\n1\n1\n1\n2\n"


@pytest.mark.every_driver
def test_a_tree_keeps_links_and_modes_and_git_sees_no_change(copy, here, sandbox):
    here(f"""umask 22; mkdir -p tree/sub/empty tree/fixed; cd tree
        ln -s sub to-folder; ln -s nowhere dangling; head -c 1500000 /dev/urandom > 'sub/é b'
        touch run secret fixed/f; chmod 755 run; chmod 600 secret; chmod 555 fixed
        {GIT} init -q; {GIT} add .; {GIT} commit -qm first""")
    for _ in range(2):
        copy("upload", "tree", "--no-git-ignore")
    copy("download", "tree", "back")

    described = here(f"cd tree; {DESCRIBE}")
    assert sh(sandbox, f"cd tree; {DESCRIBE}") == described == here(f"cd back; {DESCRIBE}")
    assert sh(sandbox, "cd tree; git status --porcelain") == ""
    assert here("cd back; git status --porcelain; git fsck; chmod -R u+w ..") == ""


@pytest.mark.every_driver
def test_what_git_ignores_is_left_out_unless_it_is_named(copy, here, sandbox):
    here(f"""mkdir -p p/dist/js p/src p/nested; cd p; {GIT} init -q; {GIT} init -q nested
        printf '\\357\\273\\277dist/\\r\\n*.log\\r\\n.env\\r\\n' > .gitignore
        echo key > nested/.gitignore; touch nested/key nested/code
        touch .env src/a.c src/a.log src/kept.log dist/js/app.js dist/.keep
        {GIT} add -f src/kept.log dist/.keep""")

    assert "--no-git-ignore" in copy("upload", "p").stderr
    kept = {".gitignore", "dist/.keep", "nested/.gitignore", "nested/code"}
    assert uploaded(sandbox, "p") == kept | {"src/a.c", "src/kept.log"}

    copy("upload", "p/dist", "named")
    copy("upload", "p/.env", "named")
    copy("upload", "p/src/.", "named")
    assert uploaded(sandbox, "named") == {"dist/js/app.js", "dist/.keep", ".env", "a.c", "kept.log"}


def test_a_list_of_what_git_keeps_holds_in_a_subfolder(copy, here, sandbox):
    here(rf"""mkdir -p p/src; cd p; {GIT} init -q
        printf '*\n!*/\n!*.c\n' > .gitignore; touch src/a.c src/.env""")
    copy("upload", "p/src")
    assert uploaded(sandbox) == {"src/a.c"}


def test_a_repository_runs_nothing_and_without_git_nothing_is_sent(copy, here, sandbox, gateway):
    here(f"{GIT} init -q p; touch p/a; git -C p config core.fsmonitor 'touch ../ran'")
    result = copy("upload", "p", env=gateway.env | {"PATH": "/nowhere"}, check=False)
    assert (result.returncode, uploaded(sandbox)) == (1, set())
    assert "--no-git-ignore" in result.stderr

    copy("upload", "p", env=gateway.env | {"GIT_DIR": "/nowhere"})
    assert (uploaded(sandbox), here("ls")) == ({"p/a"}, "p\n")


def test_a_partial_clone_fetches_nothing_during_an_upload(copy, here, sandbox, gateway):
    here(f"""{GIT} init -q p; cd p; touch a
        git update-index --add --cacheinfo 100644,{"1" * 40},.gitignore
        git update-index --skip-worktree .gitignore
        git config remote.origin.url .; git config remote.origin.promisor true
        git config remote.origin.uploadpack 'touch ../ran; false'""")

    copy("upload", "p", env=gateway.env | {"GIT_ALLOW_PROTOCOL": "file", "GIT_NO_LAZY_FETCH": "0"})
    assert (uploaded(sandbox), here("ls")) == ({"p/a"}, "p\n")


@pytest.mark.every_driver
def test_a_download_writes_nothing_outside_its_destination(copy, here, sandbox, tmp_path):
    here("mkdir outside; echo mine > outside/f")
    sh(sandbox, f"mkdir t; ln -s {tmp_path}/outside t/out; ln -s ../outside/f t/f")
    copy("download", "t", "copy")
    assert here("readlink copy/f") == "../outside/f\n"

    sh(sandbox, "rm t/*; mkdir t/out; echo theirs | tee t/out/f t/f; chmod 4777 t/f")
    assert "is a link" in copy("download", "t/f", "copy/f", check=False).stderr
    result = copy("download", "t", "copy", check=False)
    assert result.returncode == 1
    assert "copy/out/f: a link or a file stands where a folder should be" in result.stderr
    assert here("cat outside/* copy/f; stat -c %a copy/f") == "mine\ntheirs\n755\n"


def test_failures_are_named_and_the_rest_goes_on(copy, here, sandbox):
    sh(sandbox, r"mkdir t; cd t; touch ok $'\e[2Jshut' $'\xff'; chmod 0 *shut; mkfifo pipe")
    result = copy("download", "t", check=False)
    assert (result.returncode, here("ls -A")) == (1, "ok\n")
    for words in (r"t/\x1b[2Jshut: Permission denied", "not UTF-8", "Skipped", "2 paths failed"):
        assert words in result.stderr

    assert "No such file" in copy("download", "missing", check=False).stderr
    assert "does not exist: missing" in copy("upload", "missing", check=False).stderr
    for source in ("ok", "."):
        result = copy("upload", source, "/usr/new", check=False)
        assert (result.returncode, result.stderr.count(":/usr/new: ")) == (1, 1)


@pytest.mark.every_driver
def test_an_interrupted_transfer_leaves_the_old_file(gateway, here, sandbox, tmp_path):
    here("truncate -s 20G huge; echo old > f")
    sh(sandbox, "truncate -s 20G huge; echo old > f")

    for way, source, destination in (
        ("upload", tmp_path / "huge", "f"),
        ("download", "huge", tmp_path / "f"),
    ):
        command = [programs.BIN / "openshell", "sandbox", way, sandbox.sandbox.name]
        with Terminal([*command, source, destination], gateway.env) as terminal:
            terminal.expect("iB of 20.0 GiB")
            terminal.type("\x03")
            assert terminal.wait() == -signal.SIGINT

    assert here("ls -A; cat f") == "f\nhuge\nold\n"
    wait_until(lambda: uploaded(sandbox) == {"f", "huge"}, "the temporary file is gone")
    assert sh(sandbox, "cat f") == "old\n"


def test_the_cli_takes_no_more_memory_for_a_larger_file(gateway, here, sandbox, tmp_path):
    def peak_kib(way, file):
        # A child starts with its parent's peak, so the parent must be small.
        script = "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])\n"
        script += "_, status, usage = os.wait4(pid, 0); print(usage.ru_maxrss); sys.exit(status)"
        command = [programs.BIN / "openshell", "sandbox", way, sandbox.sandbox.name, file]
        env = gateway.env | {"ASAN_OPTIONS": "quarantine_size_mb=1"}
        result = programs.run([sys.executable, "-Sc", script, *command], cwd=tmp_path, env=env)
        assert "complete" in result.stderr
        return int(result.stdout)

    here("truncate -s 1M small; truncate -s 100M large")
    for way in ("upload", "download"):
        assert peak_kib(way, "large") - peak_kib(way, "small") < 50 * 1024


def test_create_uploads_before_the_command_runs(gateway, here, tmp_path):
    def create(line):
        return gateway.cli("sandbox", "create", *line.split(), cwd=tmp_path, check=False)

    here("echo 1 > a; mkdir d; echo 2 > d/b")
    result = create("--no-keep --upload a --upload d:/tmp -- cat a /tmp/d/b")
    assert (result.returncode, result.stdout.splitlines()[1:]) == (0, ["1", "2"])

    result = create("--upload missing")
    assert (result.returncode, result.stdout) == (1, "")
    assert "before the upload" in create("--upload a --detach -- cat a").stderr
