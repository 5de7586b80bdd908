"""The .deb in a clean Debian under systemd, emulated. test_package.py is the short twin."""

import contextlib
import os
import platform
import shlex
import subprocess

import pytest

from harness import installed, programs
from harness.ports import free_port

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.timeout(1800)]

RIG = programs.ROOT / "tests/rigs/debian-guest"
SLEEPER = "nacre sandbox exec -n kept -- sh -c 'sleep 9000 >/dev/null 2>&1 & echo $! >pid'"
IS_ALIVE = "nacre sandbox exec -n kept -- sh -c 'grep -q 9000 /proc/$(cat pid)/cmdline'"


class Debian:
    def __init__(self, folder):
        self.port = free_port()
        self.ssh = ["ssh", "-F", "none", "-S", folder / "ssh", "root@guest"]

    def sh(self, script, user="root", **options):
        """Each is a login of its own."""
        login = shlex.join(["runuser", "--login", user, "-c", script])
        command = [*self.ssh, "-o", "ProxyCommand=false", login]  # only through the master
        return programs.run(command, timeout=300, **options).stdout

    def check_main_job(self, user, folder):
        """The SDK is on the host, with the keys of that user's CLI."""
        for name in "ca.crt", "tls.crt", "tls.key":
            (folder / name).write_text(self.sh(f"cat .config/openshell/*/*/mtls/{name}", user))

        env = {"HOME": folder}
        add = ["gateway", "add", f"https://127.0.0.1:{self.port}", "--certs", folder]
        programs.run([programs.BIN / "openshell", *add], env=env)
        installed.check_main_job(folder, env)


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    if os.geteuid() != 0 or platform.machine() != "x86_64":
        pytest.skip("making the guest needs root, on x86-64")
    folder = tmp_path_factory.mktemp("debian")
    programs.run([RIG, "make", folder, installed.make_package(folder)], timeout=1500)

    system = Debian(folder)
    flags = ["-M", "-i", folder / "key", "-L", f"127.0.0.1:{system.port}:127.0.0.1:17670"]
    flags += ["-o", "ProxyCommand=" + shlex.join([str(RIG), "boot", str(folder)])]
    flags += ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    with subprocess.Popen([*system.ssh, *flags, "echo booted; cat"], **pipes) as master:
        try:
            assert master.stdout.readline() == b"booted\n", (folder / "console").read_text()
            yield system
        finally:
            master.terminate()


@contextlib.contextmanager
def serving(debian, systemctl, user, settings):
    """Leaves a process in a sandbox, which must outlive restarts of the unit and the block."""
    debian.sh(f"mkdir -p {settings} && echo COLOUR=red >{settings}/gateway.env", user)
    debian.sh(f"{systemctl} enable --now openshell-gateway", user)
    pid = f"$({systemctl} show --value --property=MainPID openshell-gateway)"
    debian.sh(f"grep -qzx COLOUR=red /proc/{pid}/environ && rm {settings}/gateway.env", user)
    debian.sh(f"nacre sandbox create --name kept --detach && {SLEEPER}", user)

    for verbs in ["restart"], ["stop", "start"], ["kill --kill-whom=main -s KILL", "restart"]:
        for verb in verbs:
            debian.sh(f"{systemctl} {verb} openshell-gateway", user)
        debian.sh(IS_ALIVE, user)

    yield
    debian.sh(f"{IS_ALIVE} && nacre sandbox delete kept", user)
    debian.sh(f"{systemctl} disable --now openshell-gateway", user)


@pytest.mark.parametrize("manager", ["--system", "--user"])
def test_the_unit_is_sound(debian, manager):
    verify = f"systemd-analyze {manager} verify --man=no openshell-gateway.service nacre.slice"
    assert debian.sh(f"{verify} 2>&1") == ""


def test_the_user_unit(debian, tmp_path):
    debian.sh("useradd --create-home user && loginctl enable-linger user")

    with serving(debian, "systemctl --user", "user", ".config/openshell"):
        debian.check_main_job("user", tmp_path)
        debian.sh("openshell-gateway backup copy && openshell-gateway restore copy", "user")


def test_the_system_unit_through_a_restore_and_an_upgrade(debian, tmp_path):
    def main_process():
        return debian.sh("systemctl show --property=MainPID openshell-gateway")

    with serving(debian, "systemctl", "root", "/etc/openshell"):
        debian.check_main_job("root", tmp_path)
        before = main_process()

        for verb in "backup", "restore":
            debian.sh(f"XDG_STATE_HOME=/var/lib openshell-gateway {verb} /var/backups/nacre")
        assert main_process() == before

        debian.sh("dpkg --install /nacre.deb")
        assert main_process() != before


def test_a_purge_stops_the_gateway_and_keeps_its_state(debian):
    debian.sh("systemctl enable --now openshell-gateway && dpkg --purge nacre")

    assert debian.sh("systemctl is-active openshell-gateway", check=False) == "inactive\n"
    assert debian.sh("find /usr /etc -name '*nacre*' -o -name '*openshell-*'") == ""
    debian.sh("test -s /var/lib/openshell/nacre/gateway.db")
