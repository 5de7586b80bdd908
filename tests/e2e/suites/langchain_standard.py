"""LangChain's acceptance suite, through the published adapter and through langchain-nacre.

test_langchain.py runs one class of it at a time.
"""

from importlib.metadata import version

import openshell
import pytest
from langchain_nvidia_openshell import OpenShellSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

FIRST_ADAPTER = version("openshell") == "0.0.72"

# With deepagents 0.7 these fail on every backend, a bare subprocess included.
OUTDATED = {
    "test_write_existing_file_fails",
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_with_directories",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_question_mark",
}


class Suite(SandboxIntegrationTests):
    @pytest.fixture(autouse=True)
    def expect_outdated_tests_to_fail(self, request):
        if not FIRST_ADAPTER and request.node.name in OUTDATED:
            reason = "deepagents 0.7 no longer behaves as this test expects"
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


class TestAdapter(Suite):
    @pytest.fixture(scope="class")
    def sandbox(self):
        with openshell.Sandbox(**{} if FIRST_ADAPTER else {"workspace": "default"}) as sandbox:
            yield OpenShellSandbox(sandbox=sandbox)


class TestNacre(Suite):
    @pytest.fixture(scope="class")
    def sandbox(self):
        # The first adapter's environment is too old to import it.
        from langchain_nacre import NacreSandbox

        with NacreSandbox() as sandbox:
            yield sandbox
