"""Podman as most people have it: the engine and the gateway are the same ordinary user's."""

from harness.calls import sh
from harness.lifecycle import await_ready, traces
from harness.processes import sleepers, start_sleeper


def test_an_ordinary_user_finds_their_podman_and_keeps_a_sandbox_in_it(
    new_gateway, podman_rootless_driver
):
    engine = podman_rootless_driver
    gateway = new_gateway(*engine.flags, ordinary_user=True)
    gateway.env["XDG_RUNTIME_DIR"] = str(gateway.folder)
    (gateway.folder / "podman").mkdir()
    (gateway.folder / "podman/podman.sock").symlink_to(engine.folder / "home/api.sock")

    sandbox = gateway.start().create("kept")
    seconds, pid = start_sleeper(sandbox)
    assert "rootless" in gateway.cli("doctor", "check").stdout

    gateway.kill()
    sandbox = await_ready(gateway.start(), "kept")
    assert sh(sandbox, "echo hi") == "hi\n"
    assert sleepers(seconds) == [pid]

    sandbox.delete()
    assert traces(gateway, engine, sandbox.id) == []
