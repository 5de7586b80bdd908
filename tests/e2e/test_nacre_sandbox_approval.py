"""NacreSandbox on a gateway that holds its commands."""

import pytest

from harness.approvals import later, request_of
from langchain_nacre import NacreError, NacreSandbox

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("configured")]

APPROVAL = {"nacre/require-approval": "true", "nacre/approval-timeout": "60s"}


def test_a_pattern_frees_a_command_that_has_a_folder_and_variables(tmp_path):
    annotations = APPROVAL | {"nacre/auto-approve": "cat *\nprintenv *"}
    options = {"annotations": annotations, "env": {"WORD": "nacre"}, "inherit_env": True}

    with pytest.raises(NacreError, match='pass workdir="/sandbox"'):
        NacreSandbox(tmp_path, **options)

    with NacreSandbox(tmp_path, workdir="/sandbox", **options) as backend:
        assert backend.write("/note", "pearl").error is None
        assert backend.execute("cat note").output == "pearl"
        assert backend.execute("printenv WORD").output == "nacre\n"


def test_a_held_command_runs_once_when_it_is_tried_again_after_a_kill(new_gateway, monkeypatch):
    gateway = new_gateway().start()
    gateway.flags = ["--port", str(gateway.port)]
    monkeypatch.setenv("XDG_CONFIG_HOME", gateway.env["XDG_CONFIG_HOME"])
    command = "echo once >> log; cat log"

    with NacreSandbox(annotations=APPROVAL) as backend:
        running = later(backend.execute, command)
        request = request_of(gateway, backend.name)

        gateway.kill()
        with pytest.raises(NacreError):
            running.result()
        gateway.start()
        gateway.cli("approval", "approve", request["id"])

        assert backend.execute(command).output == "once\n"
