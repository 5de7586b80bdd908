"""Templates, through SDK 0.1.7 and our CLI. test_pools.py has their warm pools."""

import grpc
import openshell
import pytest
from openshell._proto import openshell_pb2 as pb

from harness import audit
from harness.calls import refused, sh
from harness.gateway import SCOPE, WORKSPACE
from harness.policies import shown
from harness.providers import failure
from harness.templates import claim, new_name

Code = grpc.StatusCode


@pytest.fixture
def templates(client):
    templates = client.sandbox_templates()
    yield templates
    for each in templates.list_all_for_all_workspaces():
        templates.delete(each.metadata.name, workspace=each.metadata.workspace)


def names(found):
    return [each.metadata.name for each in found]


def test_a_template_is_stored_as_given_and_outlasts_a_crash(new_gateway):
    gateway = new_gateway().start()
    made = gateway.client.sandbox_templates().create(
        workspace=WORKSPACE,
        name="kept",
        image="debian",
        cpu="500m",
        memory="1Gi",
        gpu_count=2,
        labels={"team": "a"},
        annotations={"why": "because"},
        environment={"A": "1"},
    )
    assert (made.metadata.labels, made.metadata.annotations) == ({"team": "a"}, {"why": "because"})
    assert made.spec.workload == pb.SandboxWorkloadConfig(
        image="debian",
        environment={"A": "1"},
        resources={"cpu": "500m", "memory": "1Gi", "gpu": {"count": 2}},
    )

    gateway.kill()
    assert gateway.start().client.sandbox_templates().get("kept", workspace=WORKSPACE) == made


def test_templates_are_listed_in_pages_and_by_label(templates):
    for number in range(5):
        templates.create(workspace=WORKSPACE, name=f"t{number}", labels={"odd": str(number % 2)})

    assert names(templates.list_all(workspace=WORKSPACE, page_size=2)) == [
        f"t{n}" for n in range(5)
    ]
    assert names(templates.list_all(workspace=WORKSPACE, label_selector="odd=1")) == ["t1", "t3"]


def test_a_name_is_taken_until_its_template_is_deleted(templates):
    templates.create(workspace=WORKSPACE, name="one")
    with refused(Code.ALREADY_EXISTS, "one"):
        templates.create(workspace=WORKSPACE, name="one")

    first, second = (templates.delete("one", workspace=WORKSPACE, allow_missing=True) for _ in "12")
    assert first.outcome == pb.DELETION_OUTCOME_COMPLETED
    assert second.outcome == pb.DELETION_OUTCOME_ALREADY_ABSENT
    for call in (templates.get, templates.delete):
        with refused(Code.NOT_FOUND, "one"):
            call("one", workspace=WORKSPACE)


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"name": "Not a name"}, "name"),
        ({"cpu": "plenty"}, "cpu"),
        ({"memory": "0"}, "memory"),
        ({"environment": {"OPENSHELL_X": "1"}}, "reserved"),
        ({"environment": dict.fromkeys("ABC", "x" * 100_000)}, "larger"),
        ({"annotations": {"nacre/mounts": "/tmp:/data"}}, "nacre/mounts"),
        ({"driver_config": {"kubernetes": {"pod": {}}}}, "driver_config"),
    ],
)
def test_a_template_that_could_make_no_sandbox_is_refused(templates, fields, word):
    with refused(Code.INVALID_ARGUMENT, word):
        templates.create(workspace=WORKSPACE, **{"name": "bad"} | fields)
    assert templates.list_all(workspace=WORKSPACE) == []


def test_a_sandbox_has_its_templates_variables_under_its_own_and_outlasts_it(gateway, templates):
    templates.create(workspace=WORKSPACE, name="base", environment={"A": "base", "B": "base"})
    sandbox = claim(gateway, "base", spec=pb.SandboxSpec(environment={"B": "own"}))
    templates.delete("base", workspace=WORKSPACE)

    assert sh(sandbox, "echo $A $B") == "base own\n"
    origin = sandbox.sandbox.created_from_workload_template
    assert (origin.name, origin.resource_version) == ("base", "1")
    [record] = audit.about(gateway, sandbox, "CreateSandbox")
    assert "base" in str(record)


@pytest.mark.usefixtures("configured")
def test_the_context_manager_takes_a_template(templates):
    templates.create(workspace=WORKSPACE, name="base", environment={"A": "1"})
    with openshell.Sandbox(workspace=WORKSPACE, workload_template="base") as sandbox:
        assert sandbox.exec(["printenv", "A"]).stdout == "1\n"


def test_a_request_cannot_change_what_the_template_is_made_of(gateway, stub, templates):
    templates.create(workspace=WORKSPACE, name="base")
    with refused(Code.INVALID_ARGUMENT, "spec.template"):
        claim(gateway, "base", spec=pb.SandboxSpec(template={"image": "other"}))
    with refused(Code.NOT_FOUND, "absent"):
        stub.CreateSandbox(
            pb.CreateSandboxRequest(workspace_scope=SCOPE, workload_template="absent")
        )


def test_a_template_belongs_to_its_workspace(gateway, templates):
    other = new_name()
    gateway.cli("workspace", "create", "--name", other)
    templates.create(workspace=other, name="theirs")

    assert templates.list_all(workspace=WORKSPACE) == []
    with refused(Code.NOT_FOUND):
        claim(gateway, "theirs")
    listed = gateway.cli("sandbox", "template", "list", "--all-workspaces", "--names")
    assert listed.stdout == f"{other}/theirs\n"
    assert "theirs" in failure(gateway, "workspace", "delete", other)


@pytest.mark.usefixtures("templates")
def test_the_cli_manages_templates(gateway):
    def template(line):
        return gateway.cli("sandbox", "template", *line.split()).stdout

    template("create big --image debian --cpu 2 --memory 4Gi --gpu --label size=big")
    template("create quick --env A=1 --max-burst 2 --ready-within 5s")

    big = shown(gateway, "sandbox", "template", "get", "big")
    assert big["resources"] == {"cpu": "2", "memory": "4Gi", "gpu": "default"}
    assert template("list").splitlines()[1].split() == ["big", "debian", "2", "4Gi", "default", "-"]
    assert template("list --names --label-selector size=big") == "big\n"
    assert template("list --names --selector size=big") == "big\n"
    assert {"Max burst: 2", "Ready within: 5s", "A: 1"} <= {
        line.strip() for line in template("get quick").splitlines()
    }

    create = ["sandbox", "create", "--template", "quick"]
    assert gateway.cli(*create, "--name=made", "--", "printenv", "A").stdout.endswith("\n1\n")
    assert shown(gateway, "sandbox", "get", "made")["template"] == "quick"
    assert "--cpu" in failure(gateway, *create, "--cpu=1")

    assert "absent" in failure(gateway, "sandbox", "template", "delete", "big", "absent", "quick")
    assert template("list --names") == ""
