"""Warm pools: what a claimed sandbox is, and how a pool is kept."""

import contextlib
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from openshell import ServiceExposure
from openshell._proto import openshell_pb2 as pb

from harness.approvals import decide, later
from harness.calls import refused, sh
from harness.gateway import WORKSPACE, Gateway, wait_until
from harness.lifecycle import await_ready, start, status_of, stop, traces
from harness.policies import config, shown
from harness.ports import free_port
from harness.providers import PLACEHOLDER, create_provider, failure, new_secret
from harness.replicas import Replicas, through
from harness.services import Site, start_web
from harness.templates import VERBOSE, add, await_pool, claim, notes, pooled, remove, warmed
from rigs import images

FROM_POOL, TROUBLE = "nacre/from-pool", "nacre/pool-trouble"


@pytest.fixture(scope="module")
def gateway(driver):
    with contextlib.closing(Gateway(*driver.flags, *VERBOSE, env=driver.env)) as gateway:
        yield gateway.start()


def await_gone(gateway, driver, ids):
    wait_until(lambda: not any(traces(gateway, driver, each) for each in ids), "they are gone", 90)


def created(gateway, template, *flags):
    made = shown(gateway, "sandbox", "create", "--detach", "--template", template, *flags)
    return await_ready(gateway, made["name"])


@pytest.mark.every_driver
@pytest.mark.kubernetes
@pytest.mark.external
def test_a_pool_outlasts_a_crash_and_gives_its_caller_a_sandbox_of_their_own(gateway, driver):
    create_provider(gateway, "keys", API_KEY=new_secret())
    files = {"read_only": ["/usr", "/bin", "/lib", "/etc"], "read_write": ["/tmp", "/dev/null"]}
    policy = {"version": 1, "filesystem": files}
    spec = pb.SandboxSpec(environment={"B": "own"}, providers=["keys"], policy=policy)

    with pooled(gateway, environment={"A": "shared"}) as template:
        [waiting] = await_pool(gateway, template)
        gateway.kill()
        assert await_pool(gateway.start(), template) == [waiting]
        assert gateway.client.list_all_for_all_workspaces() == []

        sandbox = claim(gateway, template, name="mine", labels={"whose": "mine"}, spec=spec)
        assert (sandbox.id, sandbox.sandbox.labels) == (waiting, {"whose": "mine"})
        assert sh(sandbox, "echo $A $B $API_KEY").startswith(f"shared own {PLACEHOLDER}")
        assert "denied" in sandbox.exec(["ls", "/"]).stderr
        assert "/tmp" in config(gateway.stub, "mine").policy.filesystem.read_write

        [refill] = await_pool(gateway, template)
        assert refill != waiting

    await_gone(gateway, driver, [refill])
    assert sh(sandbox, "echo here") == "here\n"
    sandbox.delete()
    await_gone(gateway, driver, [waiting])


def test_a_claimed_sandbox_goes_on_as_any_other(gateway):
    with pooled(gateway) as template:
        [waiting] = await_pool(gateway, template)
        sandbox = claim(gateway, template)
    name = sandbox.sandbox.name
    assert sandbox.id == waiting
    assert shown(gateway, "sandbox", "get", name)["annotations"][FROM_POOL] == "true"

    sh(sandbox, "echo kept > file")
    stop(gateway, sandbox)
    start(gateway, sandbox)
    gateway.kill()
    fork = shown(gateway.start(), "sandbox", "fork", name)
    assert FROM_POOL not in fork["annotations"]
    for each in (name, fork["name"]):
        assert sh(await_ready(gateway, each), "cat file") == "kept\n"


def test_the_first_command_of_a_claimed_sandbox_waits_for_approval(gateway):
    with pooled(gateway) as template:
        [waiting] = await_pool(gateway, template)
        sandbox = created(gateway, template, "--require-approval")
        assert sandbox.id == waiting

        result = later(sandbox.exec, ["echo", "let through"])
        decide(gateway, sandbox.sandbox.name, "approve")
        assert result.result().stdout == "let through\n"


def test_a_claimed_sandbox_sleeps_and_ends_as_its_caller_said(gateway, driver):
    def conditions():
        return [each.type for each in status_of(gateway, name).conditions]

    with pooled(gateway) as template:
        [waiting] = await_pool(gateway, template)
        sandbox = created(gateway, template, "--idle-sleep=50ms", "--lease=1h")
    name = sandbox.sandbox.name

    assert sandbox.id == waiting
    assert "nacre/lease-expires" in shown(gateway, "sandbox", "get", name)["annotations"]
    wait_until(lambda: "Asleep" in conditions(), "it sleeps")
    gateway.cli("sandbox", "renew", name, "--lease=1ms")
    await_gone(gateway, driver, [waiting])


def test_the_main_process_of_a_claimed_sandbox_is_its_callers(gateway):
    with pooled(gateway, environment={"A": "shared"}) as template:
        [waiting] = await_pool(gateway, template)
        create = ["sandbox", "create", "--template", template, "--name=job", "--env=B=own"]
        result = gateway.cli(*create, "--", "sh", "-c", "echo $A $B; exit 3", check=False)

    assert (result.returncode, result.stdout.splitlines()[-1]) == (3, "shared own")
    assert shown(gateway, "sandbox", "get", "job")["id"] == waiting


def test_a_claimed_sandbox_has_the_services_that_its_caller_asked_for(gateway):
    port = free_port()
    with pooled(gateway) as template:
        waiting = await_pool(gateway, template)
        made = gateway.client.create_from_template(
            workspace=WORKSPACE,
            workload_template=template,
            service_exposures=[ServiceExposure(port)],
        )

    start_web(await_ready(gateway, made.name), port)
    assert [made.id] == waiting
    assert Site(made.service_urls[""]).seen("/here")["path"] == "/here"


def test_callers_at_once_each_get_an_unused_sandbox(gateway):
    def use(template):
        sandbox = claim(gateway, template)
        assert sh(sandbox, "ls /tmp; touch /tmp/used") == ""
        sandbox.delete()
        return sandbox.id

    with pooled(gateway, 3) as template, ThreadPoolExecutor(6) as callers:
        waiting = await_pool(gateway, template, 3)
        ids = list(callers.map(use, [template] * 12))

    assert len(set(ids)) == 12
    assert set(waiting) <= set(ids)


def test_what_a_pool_cannot_give_is_made_afresh_or_refused_and_costs_it_nothing(gateway, tmp_path):
    source = gateway.create()
    sh(source, "echo copied > file")
    gateway.cli("sandbox", "snapshot", source.sandbox.name, "copy")
    tmp_path.chmod(0o755)
    (tmp_path / "file").write_text("shared\n")

    with pooled(gateway) as template:
        [waiting] = await_pool(gateway, template)

        assert sh(created(gateway, template, "--from-snapshot=copy"), "cat file") == "copied\n"
        sharing = created(gateway, template, f"--mount={tmp_path}:/data:ro")
        assert sh(sharing, "cat /data/file") == "shared\n"
        with refused(grpc.StatusCode.ALREADY_EXISTS):
            claim(gateway, template, name=source.sandbox.name)

        assert claim(gateway, template).id == waiting
    gateway.cli("snapshot", "delete", "copy")


def test_a_replaced_template_gets_none_of_the_old_pool(gateway, driver):
    with pooled(gateway, 2, environment={"A": "old"}) as template:
        old = await_pool(gateway, template, 2)
        remove(gateway, template)
        add(gateway, template, 1, environment={"A": "new"})

        sandbox = claim(gateway, template)
        assert (sh(sandbox, "echo $A"), sandbox.id in old) == ("new\n", False)
        await_gone(gateway, driver, old)


def test_a_pool_follows_its_image(gateway, driver):
    def load(content):
        archive = images.busybox_archive("changing", {"mark": content})
        gateway.cli("image", "load", input=archive, text=False)

    load(b"old")
    with pooled(gateway, image="localhost/changing") as template:
        old = await_pool(gateway, template)
        load(b"new")
        [new] = await_pool(gateway, template)

        spec = pb.SandboxSpec(policy={"version": 1, "filesystem": {"read_only": ["/bin", "/mark"]}})
        sandbox = claim(gateway, template, spec=spec)
        assert (sandbox.id, sandbox.exec(["cat", "/mark"]).stdout) == (new, "new")
        await_gone(gateway, driver, old)


def test_one_that_is_removed_from_its_engine_is_replaced(new_gateway, docker_driver):
    gateway = new_gateway(*docker_driver.flags, *VERBOSE, env=docker_driver.env).start()

    with pooled(gateway) as template:
        [lost] = await_pool(gateway, template)
        docker_driver.cli("rm", "--force", *docker_driver.containers(f"nacre.sandbox={lost}"))
        wait_until(lambda: len(warmed(gateway, template)) == 2, "another is ready")

        assert TROUBLE not in notes(gateway, template)
        await_gone(gateway, docker_driver, [lost])


def test_a_pool_is_on_its_templates_driver(new_gateway, docker_driver):
    flags = ("--drivers=docker,local", "--image-pull-policy=never", *VERBOSE)
    gateway = new_gateway(*flags, env=docker_driver.env).start()
    gateway.cli("sandbox", "template", "create", "near", "--driver=local", "--max-burst=1")
    try:
        [waiting] = await_pool(gateway, "near")

        # The engine lacks the default image, so this shows that the request has gone there.
        elsewhere = failure(gateway, "sandbox", "create", "--template=near", "--driver=docker")
        assert "image" in elsewhere
        assert created(gateway, "near").id == waiting
    finally:
        remove(gateway, "near")


def test_a_pool_that_fails_says_why_and_waits_longer_each_time(new_gateway):
    gateway = new_gateway("--image-pull-policy=never").start()

    def waits():
        return re.findall(r"the next is due in (\d+) s", gateway.log)

    with pooled(gateway, 4, image="localhost/absent") as template:
        wait_until(lambda: len(waits()) >= 2, "it has failed twice")
        assert waits()[:2] == ["1", "2"]
        assert "absent" in notes(gateway, template)[TROUBLE]
        assert gateway.client.list_all_for_all_workspaces() == []


def test_the_operators_limit_is_shared_out_and_0_removes_every_pool(new_gateway, local_driver):
    gateway = new_gateway(*VERBOSE, "--warm-sandboxes=3").start()

    with pooled(gateway, 2**32 - 1) as greedy:
        await_pool(gateway, greedy, 3)
        with pooled(gateway, 1) as modest:
            await_pool(gateway, modest, 1)
            assert notes(gateway, greedy)["nacre/pool-ready"] == "2"
            assert "--warm-sandboxes" in notes(gateway, greedy)[TROUBLE]

            gateway.restart_with("--warm-sandboxes=0")
            await_gone(gateway, local_driver, warmed(gateway, greedy) + warmed(gateway, modest))
            assert sh(claim(gateway, modest), "echo cold") == "cold\n"


def test_a_pool_is_made_anew_under_new_settings_and_as_it_ages(new_gateway, local_driver):
    gateway = new_gateway(*VERBOSE).start()

    with pooled(gateway) as template:
        [first] = await_pool(gateway, template)
        gateway.restart_with(*VERBOSE, "--sandbox-max-processes=50")
        assert await_pool(gateway, template) != [first]
        await_gone(gateway, local_driver, [first])

        gateway.restart_with(*VERBOSE, "--warm-lifetime=1ms")
        wait_until(lambda: len(warmed(gateway, template)) >= 4, "one has followed another")
        await_gone(gateway, local_driver, warmed(gateway, template)[:3])


def test_a_used_sandbox_is_not_given_out_again_if_the_database_forgets_its_claim(
    new_gateway, local_driver
):
    gateway = new_gateway(*VERBOSE).start()

    with pooled(gateway) as template:
        [waiting] = await_pool(gateway, template)
        gateway.stop()
        [database] = gateway.state.glob("*.db")
        backup = shutil.copy(database, gateway.folder)

        await_pool(gateway.start(), template)
        assert claim(gateway, template).id == waiting
        gateway.stop()
        shutil.copy(backup, database)

        assert await_pool(gateway.start(), template) != [waiting]
        assert "it has been used" in gateway.log
        await_gone(gateway, local_driver, [waiting])


def test_one_whose_claim_the_database_refuses_goes_to_nobody_else(new_gateway, local_driver):
    gateway = new_gateway(*VERBOSE).start()
    gateway.stop()
    [database] = gateway.state.glob("*.db")
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            "CREATE TRIGGER fault BEFORE INSERT ON objects WHEN NEW.name = 'unlucky' "
            "BEGIN SELECT RAISE(ABORT, 'no'); END"
        )

    with pooled(gateway.start()) as template:
        [waiting] = await_pool(gateway, template)
        with pytest.raises(grpc.RpcError):
            claim(gateway, template, name="unlucky")

        assert await_pool(gateway, template) != [waiting]
        await_gone(gateway, local_driver, [waiting])


def test_each_of_several_gateways_keeps_a_pool_and_serves_the_others_claims(postgres, local_driver):
    with contextlib.closing(Replicas(postgres, *VERBOSE)) as replicas:
        one, other = replicas.add(), replicas.add()

        with pooled(one) as template:
            waiting = [*await_pool(one, template), *await_pool(other, template)]
            sandboxes = [claim(one, template), claim(other, template)]
            assert [each.id for each in sandboxes] == waiting
            assert sh(through(one, sandboxes[1]), "echo relayed") == "relayed\n"
            refills = {each: await_pool(each, template) for each in (one, other)}
            other.kill()

        await_gone(one, local_driver, refills[one])
        await_gone(other.start(), local_driver, refills[other])
        assert sh(await_ready(other, sandboxes[1].sandbox.name), "echo back") == "back\n"


@pytest.mark.slow
def test_the_pool_of_a_dead_gateway_is_removed_from_the_cluster(postgres, kubernetes_driver):
    cluster = kubernetes_driver
    flags = (*cluster.flags, *VERBOSE)

    with contextlib.closing(Replicas(postgres, *flags, env=cluster.env)) as replicas:
        one, other = replicas.add(), replicas.add()
        with pooled(one) as template:
            kept, orphaned = await_pool(one, template), await_pool(other, template)
            other.kill()
            await_gone(one, cluster, orphaned)
            assert await_pool(one, template) == kept
        await_gone(one, cluster, kept)


def test_a_claimed_sandbox_is_updated_and_restarted_like_any_other(gateway):
    def main(mark):
        return ["sh", "-c", f"echo {mark}$A >> runs; [ -e again ] && exec sleep 1000; > again"]

    spec = pb.SandboxSpec(command=main("first"), restart_policy="SANDBOX_RESTART_POLICY_ALWAYS")
    with pooled(gateway, environment={"A": "1"}) as template:
        [waiting] = await_pool(gateway, template)
        name = gateway.client.create_from_template(
            workspace=WORKSPACE, workload_template=template, spec=spec
        ).name

    def runs(count):
        script = f"until [ $(wc -l < runs) = {count} ]; do sleep 0.01; done; cat runs"
        return sh(await_ready(gateway, name), script, timeout_seconds=60).split()

    def is_restarted():
        status = status_of(gateway, name)
        return status.restart_count == 1 and not status.HasField("exit_code")

    wait_until(is_restarted, "it is restarted", 60)
    assert runs(2) == ["first1", "first1"]

    gateway.cli("sandbox", "stop", name)
    gateway.cli("sandbox", "update", name, "--env=A=2", "--annotation=a=b", "--", *main("next"))
    gateway.cli("sandbox", "start", name)
    assert runs(3)[2] == "next2"
    assert await_ready(gateway, name).id == waiting
