"""Limits under cgroup v2, whatever this host has: in an emulated machine with no network device.

test_local_limits.py is the short twin, on the host's own cgroups.
"""

import platform
import re
import shutil

import pytest

from harness import programs
from rigs import images

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

# pivot_root, which a sandbox needs, does not work on the kernel's first file system. The cgroups
# are laid out as systemd does for a user.
INIT = """#!/bin/sh
mkdir /new && mount -t tmpfs -o mode=755 root /new && cp -a /bin /etc /lib* /usr /tour /new
exec switch_root /new /bin/sh -c '
mkdir -m 1777 /dev /proc /sys /tmp
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup; ip link set lo up

mkdir -p /sys/fs/cgroup/user.service/run.scope && cd /sys/fs/cgroup
echo "+cpu +memory +pids" | tee cgroup.subtree_control >user.service/cgroup.subtree_control
chown -R user user.service && echo 0 >user.service/run.scope/cgroup.procs && cd /
su "$caller" -c "sh /tour" </dev/null >/tmp/output 2>&1
cat /tmp/output
poweroff -f'
"""

TOUR = """
export HOME=/tmp PATH=/usr/bin:/bin
mkfifo /tmp/log
openshell-gateway --sandbox-max-processes 40 2>/tmp/log &
exec 3</tmp/log
while read -r line <&3; do case $line in *listening*) break ;; esac; done

run() { openshell sandbox exec -n s --no-tty -- "$@"; }
openshell status # An emulated gateway can take too long over its first handshake.
openshell doctor check
openshell sandbox create --name s --detach --cpu 300m --memory 48Mi
cgroup=$(find /sys/fs/cgroup -name 'nacre-*')

run dd if=/dev/zero of=/dev/null bs=200M count=1
echo "status $?"
run timeout 3 sh -c 'while :; do :; done'
cat $cgroup/cpu.stat
run sh -c 'for n in $(seq 60); do sleep 1 & done'
echo "pids $(cat $cgroup/pids.max)"
sleep 2
run echo it lives on

openshell sandbox delete s
echo "left $(find /sys/fs/cgroup -name 'nacre-*' | wc -l)"
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """QEMU's command, less the kernel's arguments."""
    if platform.machine() != "x86_64":
        pytest.skip("the guest is x86-64")

    kernel = programs.run([programs.ROOT / "tests/rigs/guest-kernel"], timeout=600).stdout.strip()
    root = tmp_path_factory.mktemp("root")
    shutil.unpack_archive(images.archive("musl"), root / "image", "tar", filter="data")
    [layer] = (root / "image").glob("*.tar")
    shutil.unpack_archive(layer, root, filter="data")
    shutil.rmtree(root / "image")

    shutil.copytree(programs.BIN, root / "usr/bin", symlinks=True)
    needed = programs.run(["ldd", *programs.BIN.iterdir()], check=False).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needed)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])

    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:7:7::/:/bin/sh\n")
    (root / "tour").write_text(TOUR)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)

    initrd = tmp_path_factory.mktemp("guest") / "initrd"
    script = f'find . | {images.BUSYBOX} cpio -o -H newc -R 0:0 >"$0"'
    programs.run(["sh", "-c", script, initrd], cwd=root)

    flags = [
        "-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
        "-serial", "stdio",
    ]  # fmt: skip
    return ["qemu-system-x86_64", *flags, "-kernel", f"{kernel}/vmlinuz", "-initrd", initrd]


@pytest.mark.parametrize("caller", ["root", "user"])
def test_limits_hold(guest, caller):
    arguments = f"console=ttyS0 loglevel=1 panic=-1 caller={caller}"
    console = programs.run([*guest, "-append", arguments], timeout=800).stdout

    assert re.search(r"memory limits \.+ ok \(cgroup v2", console), console
    assert re.search(r"nacre: .*memory.*\s+status 137", console), console
    assert re.search(r"nr_throttled [1-9]", console), console
    assert "can't fork" in console
    assert re.search(r"pids \d+\s+it lives on", console), console
    assert "left 0" in console
