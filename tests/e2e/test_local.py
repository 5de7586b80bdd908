"""What a sandbox on the local driver sees and is, under root's gateway and an ordinary user's."""

import contextlib
import os
import pwd

import pytest

from harness.calls import sh
from harness.gateway import Gateway
from harness.processes import status, supervisor_of


@pytest.fixture(scope="module", params=[False, True], ids=["as-is", "ordinary-user"])
def gateway(request):
    gateway = Gateway(env={"HOST_SECRET": "swordfish"}, ordinary_user=request.param)
    with contextlib.closing(gateway):
        yield gateway.start()


def test_the_user_is_sandbox(sandbox):
    assert sh(sandbox, "id -un; id -u; id -gn; pwd; echo ~; uname -n").split() == [
        *("sandbox", "1000", "sandbox"),
        *("/sandbox", "/sandbox", "sandbox"),
    ]


def test_on_the_host_it_is_never_root(gateway, sandbox):
    supervisor = status(supervisor_of(sandbox))

    assert "0" not in supervisor["Uid"] + supervisor["Gid"]
    if status(gateway.process.pid)["Uid"][0] == "0":
        assert supervisor["Groups"] == []
        with pytest.raises(KeyError):
            pwd.getpwuid(int(supervisor["Uid"][0]))


@pytest.mark.parametrize("kind", ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"])
def test_it_has_its_own_namespaces(sandbox, kind):
    link = f"/proc/self/ns/{kind}"
    assert sh(sandbox, f"readlink {link}").strip() != os.readlink(link)


def test_nothing_private_of_the_host_is_there(gateway, sandbox):
    paths = [gateway.folder, "/root", "/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/sys"]
    paths += ["/etc/machine-id", "/etc/gitconfig", "/etc/pip.conf", "/dev/kmsg", "/var/lib"]

    for path in paths:
        assert "No such file" in sandbox.exec(["stat", str(path)]).stderr
    assert "swordfish" not in sh(sandbox, "env")


def test_only_its_own_mounts_are_writable(sandbox):
    mounts = [line.split() for line in sh(sandbox, "cat /proc/self/mountinfo").splitlines()]
    writable = {mount[4] for mount in mounts if mount[5].startswith("rw")}

    assert writable == {"/sandbox", "/tmp", "/dev/shm", "/dev/pts", "/proc"}
    assert all("nosuid" in mount[5] for mount in mounts)


def test_sandboxes_share_no_files(gateway, sandbox):
    sh(sandbox, "touch /sandbox/mine /tmp/mine /dev/shm/mine")
    other = gateway.create()
    assert sh(other, "find /sandbox /tmp /dev/shm -name mine") == ""


def test_python_finds_what_it_expects(sandbox):
    script = """
import getpass, multiprocessing, os, socket, ssl, sys
assert sys.version_info.major == 3 and getpass.getuser() == "sandbox"
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
assert [name for _, name in socket.if_nameindex() if name.startswith(("lo", "e"))] == ["lo"]
socket.gethostbyname(socket.gethostname())
with socket.create_server(("localhost", 80)):
    socket.create_connection(("localhost", 80))
multiprocessing.Lock()
os.openpty()
"""
    result = sandbox.exec(["python", "-c", script])
    assert result.exit_code == 0, result.stderr


def test_programs_behind_the_alternatives_run(sandbox):
    assert sh(sandbox, "echo a b | awk '{ print $2 }'") == "b\n"


def test_git_commits(sandbox):
    script = "git init -q . && git -c user.name=a -c user.email=a@b commit -qm one --allow-empty"
    assert sh(sandbox, f"{script} && git log --format=%s") == "one\n"


def test_delete_leaves_nothing_even_of_closed_folders(gateway):
    sandbox = gateway.create()
    sh(sandbox, "mkdir -p a/b && touch a/b/c && ln -s /etc a/link && chmod 0 a/b a . /tmp")

    sandbox.delete()
    assert not list(gateway.state.glob(f"**/{sandbox.sandbox.id}"))
