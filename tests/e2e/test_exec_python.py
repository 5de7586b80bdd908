"""The SDK's exec_python, which needs cloudpickle and the client's version of Python inside."""

import getpass
import subprocess
from pathlib import Path

import cloudpickle

from harness.calls import sh

INSTALL = 'set -e; site=$(python -m site --user-site); mkdir -p "$site"; tar -x -C "$site"'

PROGRAM = """
    import io, json, pathlib, sys, tarfile
    import cloudpickle, openshell

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(pathlib.Path(cloudpickle.__file__).parent, "cloudpickle")

    def describe(number, *, times):
        import getpass
        return f"{getpass.getuser()} got {number * times}"

    with openshell.Sandbox(workspace="default") as sandbox:
        assert sandbox.exec(["sh", "-c", sys.argv[1]], stdin=archive.getvalue()).exit_code == 0

        good = sandbox.exec_python(describe, args=[6], kwargs={"times": 7})
        bad = sandbox.exec_python(lambda: 1 / 0)

    print(json.dumps([vars(good), vars(bad)]))
"""


def test_a_function_runs_in_the_sandbox(gateway):
    # This release is installed on the system's Python, which is also a local sandbox's.
    good, bad = gateway.python("0.0.111", PROGRAM, INSTALL)

    assert good == {"exit_code": 0, "stdout": "sandbox got 42\n", "stderr": ""}
    assert bad["exit_code"] == 1
    assert "ZeroDivisionError" in bad["stderr"]


def test_a_function_of_a_module_runs_whatever_the_version_of_python(sandbox):
    packages = Path(cloudpickle.__file__).parents[1]
    archive = subprocess.check_output(["tar", "-c", "-C", packages, "cloudpickle"])
    sh(sandbox, INSTALL, stdin=archive)

    assert sandbox.exec_python(getpass.getuser).stdout == "sandbox\n"
