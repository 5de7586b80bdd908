"""What a command on the local driver is refused, under an ordinary user's gateway and root's.

Everything that a command tries to reach here is something that the test has put there.
"""

import contextlib
import os
import socket
import uuid
from pathlib import Path

import pytest
from openshell._proto import openshell_pb2 as pb

from harness.calls import python, sh
from harness.gateway import Gateway
from harness.processes import sleepers, start_sleeper, status, supervisor_of

SECRET = f"secret-{uuid.uuid4()}"

ERRNO_OF = """
import ctypes, errno, os, resource, socket, sys
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
libc = ctypes.CDLL(None, use_errno=True)
try:
    exec(sys.argv[1])
    print("allowed")
except OSError as error:
    print(errno.errorcode[error.errno])
"""


@pytest.fixture(scope="module", params=["ordinary user", "root"])
def gateway(request):
    if request.param == "root" and os.geteuid() != 0:
        pytest.skip("running the gateway as root needs root")

    gateway = Gateway(env={"HOST_TOKEN": SECRET}, ordinary_user=request.param != "root")
    with contextlib.closing(gateway):
        yield gateway.start()


def attempt(sandbox, statement):
    """The name of the errno that a Python statement meets, or "allowed"."""
    return python(sandbox, ERRNO_OF, statement).strip()


def test_a_command_has_namespaces_of_its_own(sandbox):
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts"):
        link = f"/proc/self/ns/{kind}"
        assert sh(sandbox, f"readlink {link}").strip() != os.readlink(link)


def test_a_command_has_no_privilege_on_the_host(sandbox):
    _, pid = start_sleeper(sandbox)
    seen = status(pid)

    assert "0" not in seen["Uid"] + seen["Gid"] + seen["Groups"]
    assert int(seen["CapEff"][0], 16) == int(seen["CapPrm"][0], 16) == 0
    assert (seen["NoNewPrivs"], seen["Seccomp"]) == (["1"], ["2"])


def test_a_command_cannot_gain_privilege_inside(sandbox):
    new_user_namespace = 0x10000000

    assert attempt(sandbox, "os.setuid(0)") in ("EPERM", "EINVAL")
    assert attempt(sandbox, f"checked(libc.unshare({new_user_namespace}))") == "EPERM"
    assert attempt(sandbox, "checked(libc.mount(b'x', b'/tmp', b'tmpfs', 0, None))") == "EPERM"
    assert attempt(sandbox, "os.chroot('/tmp')") == "EPERM"


@pytest.mark.parametrize("place", ["/tmp", "/var/tmp", "/dev/shm", Path.home()])
def test_the_hosts_files_are_not_there(sandbox, place):
    planted = Path(place, f"nacre-test-{uuid.uuid4()}")
    planted.write_text(SECRET)
    try:
        assert attempt(sandbox, f"open('{planted}')") == "ENOENT"
    finally:
        planted.unlink()


def test_etc_is_made_up(sandbox):
    assert sh(sandbox, "cat /etc/passwd") != Path("/etc/passwd").read_text()
    assert attempt(sandbox, "os.stat('/etc/shadow')") == "ENOENT"


@pytest.mark.parametrize("folder", ["/", "/usr", "/usr/bin", "/etc"])
def test_system_folders_cannot_be_written(sandbox, folder):
    assert attempt(sandbox, f"open('{folder}/{SECRET}', 'x')") in ("EROFS", "EACCES")


def test_what_a_command_writes_stays_inside(sandbox):
    sh(sandbox, f"touch /tmp/{SECRET} /dev/shm/{SECRET}")

    assert not Path("/tmp", SECRET).exists()
    assert not Path("/dev/shm", SECRET).exists()


def test_the_gateways_keys_and_state_are_not_there(gateway, sandbox):
    private = [*gateway.private_keys(), gateway.state / "gateway.db"]
    assert len(private) > 2

    for path in private:
        assert path.exists()
        for way_in in ("", "/proc/1/root", "/proc/self/root/..", "/sandbox/../.."):
            assert attempt(sandbox, f"open('{way_in}{path}')") in ("ENOENT", "EACCES")


def test_nothing_of_the_gateways_environment_gets_in(gateway, sandbox):
    seen = sh(sandbox, "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true")

    assert SECRET not in seen
    assert str(gateway.folder) not in seen


def test_the_only_network_is_a_loopback_of_its_own(sandbox):
    interfaces = python(sandbox, "import socket; print(*dict(socket.if_nameindex()).values())")

    assert interfaces == "lo\n"
    assert sh(sandbox, "tail -n +2 /proc/net/route") == ""


def test_the_hosts_loopback_is_out_of_reach(gateway, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        for port in (server.getsockname()[1], gateway.port):
            assert attempt(sandbox, f"socket.create_connection(('127.0.0.1', {port}))") == (
                "ECONNREFUSED"
            )


def test_the_hosts_abstract_sockets_are_out_of_reach(sandbox):
    name = f"\0{SECRET}"
    with socket.create_server(name, family=socket.AF_UNIX):
        outcome = attempt(sandbox, f"socket.socket(socket.AF_UNIX).connect({name!r})")

    assert outcome == "ECONNREFUSED"


@pytest.mark.parametrize(
    "statement",
    [
        "open('/proc/1/mem', 'rb')",
        "open('/proc/1/environ').read()",
        "os.readlink('/proc/1/fd/2')",
        "checked(libc.ptrace(0x4206, 1, 0, 0))",  # PTRACE_SEIZE
        "resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))",
    ],
)
def test_the_supervisor_cannot_be_read_or_changed(sandbox, statement):
    assert supervisor_of(sandbox) != 1

    assert attempt(sandbox, statement) in ("EACCES", "EPERM", "ENOENT")


def test_the_supervisor_outlives_any_signal(sandbox):
    supervisor = supervisor_of(sandbox)

    sandbox.exec(["bash", "-c", "for n in {1..64}; do kill -$n 1 $PPID; done"])

    assert supervisor_of(sandbox) == supervisor


def test_the_link_is_not_in_the_sandbox(sandbox):
    assert sh(sandbox, "find / -path /usr -prune -o -type s -print 2>/dev/null; true") == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into a supervisor")
def test_a_users_variables_do_not_reach_the_supervisor(gateway):
    sandbox = gateway.create(spec=pb.SandboxSpec(environment={"LD_PRELOAD": "", "MINE": SECRET}))

    assert sh(sandbox, "echo $MINE") == SECRET + "\n"
    assert b"MINE" not in Path(f"/proc/{supervisor_of(sandbox)}/environ").read_bytes()


def test_sandboxes_are_hidden_from_each_other(gateway, sandbox):
    other = gateway.create()
    seconds, _ = start_sleeper(other)
    sh(other, f"touch /sandbox/{SECRET} /tmp/{SECRET} /dev/shm/{SECRET}")
    listen = "import os, socket, time; s = socket.create_server(('127.0.0.1', 8000))"
    python(other, listen + "; os.fork() or time.sleep(300)")
    connect = "socket.create_connection(('127.0.0.1', 8000))"

    assert (attempt(other, connect), attempt(sandbox, connect)) == ("allowed", "ECONNREFUSED")
    assert sh(sandbox, f"find /sandbox /tmp /dev/shm -name {SECRET}") == ""
    assert seconds not in sh(sandbox, "cat /proc/[0-9]*/cmdline; true")
    assert sleepers(seconds)
