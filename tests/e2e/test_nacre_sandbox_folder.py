"""NacreSandbox(root_dir=...), in the place of Deep Agents' LocalShellBackend."""

import os

import pytest
from deepagents.backends import LocalShellBackend

from harness.gateway import NOBODY
from langchain_nacre import NacreError, NacreSandbox

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("configured")]


def work(backend, top):
    """What an agent sees of some work, whose paths start with `top`."""

    def paths(found):
        return sorted(each["path"].rstrip("/").removeprefix(top) for each in found)

    return [
        backend.write(f"{top}/scripts/hello.py", "print('Hello')\n").error,
        backend.edit("scripts/hello.py", "Hello", "Pearl").occurrences,
        backend.execute("python3 scripts/hello.py | tee said; echo $WORD").output,
        backend.execute('[ "$(pwd)" = "$FOLDER" ] && exit 7').exit_code,
        backend.read(f"{top}/said").file_data["content"].rstrip("\n"),
        bool(backend.read(f"{top}/missing").error),
        paths(backend.ls(f"{top}/").entries),
        paths(backend.glob("**/*.py").matches),
        paths(backend.grep("Pearl").matches),
        backend.upload_files([("data/bytes", b"\0\xff")])[0].error,
        backend.download_files([f"{top}/data/bytes"])[0].content,
        backend.delete(f"{top}/said").error,
    ]


def tree(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize("is_virtual", [True, False])
def test_it_does_what_the_local_shell_backend_does(tmp_path, is_virtual):
    def run(kind, folder):
        folder.mkdir()
        env = {"WORD": "nacre", "FOLDER": str(folder), "PATH": "/usr/bin"}
        backend = kind(root_dir=folder, virtual_mode=is_virtual, timeout=60, env=env)
        return backend, work(backend, "" if is_virtual else str(folder)), tree(folder)

    _, *theirs = run(LocalShellBackend, tmp_path / "theirs")
    backend, *ours = run(NacreSandbox, tmp_path / "ours")
    backend.close()

    assert ours == theirs
    assert "Pearl\nnacre\n" in ours[0]


@pytest.mark.local_and_docker
def test_the_folder_is_all_that_it_reaches_and_the_files_stay_their_owners(tmp_path):
    folder, secret = tmp_path / "my: wörk $(x)", tmp_path / "secret"
    folder.mkdir()
    secret.write_text("hidden")
    (folder / "link").symlink_to(secret)
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)

    with NacreSandbox(folder) as backend:
        assert backend.write("/written", "a").error is None
        assert backend.execute("cp written copied").exit_code == 0

        assert "hidden" not in backend.execute("cat ../secret link").output
        assert "file_not_found" in backend.read("/link").error
        assert "invalid_path" in backend.read("/../secret").error
        assert "invalid_path" in backend.delete("/").error

    assert {(folder / name).stat().st_uid for name in ("written", "copied")} == {
        folder.stat().st_uid
    }


def test_a_name_is_attached_to_only_with_its_own_folder(tmp_path):
    (tmp_path / "link").symlink_to("one")

    with NacreSandbox(tmp_path / "one", name="work") as first:
        with NacreSandbox(tmp_path / "link", name="work") as second:
            assert second.id == first.id
        with pytest.raises(NacreError, match="not created with this nacre/mounts"):
            NacreSandbox(tmp_path / "other", name="work")


def test_a_tilde_is_the_users_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    with NacreSandbox("~/work") as backend:
        assert backend.workdir == f"{tmp_path}/work"


def test_other_folders_may_be_shared_beside_it(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/table").write_text("42")
    mounts = {"nacre/mounts": f"{tmp_path}/data:/data:ro\n"}

    with NacreSandbox(tmp_path / "work", annotations=mounts) as backend:
        assert backend.execute("cp /data/table .").exit_code == 0

    assert (tmp_path / "work/table").read_text() == "42"


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(NotADirectoryError, match="root_dir"):
        NacreSandbox(tmp_path / "file")
