"""The SDK's exec_python, which needs cloudpickle and the client's version of Python inside."""

PROGRAM = """
    import io, json, pathlib, tarfile
    import cloudpickle, openshell

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(pathlib.Path(cloudpickle.__file__).parent, "cloudpickle")

    def describe(number, *, times):
        import getpass
        return f"{getpass.getuser()} got {number * times}"

    with openshell.Sandbox(workspace="default") as sandbox:
        install = 'site=$(python -m site --user-site); mkdir -p "$site"; tar -x -C "$site"'
        assert sandbox.exec(["sh", "-ec", install], stdin=archive.getvalue()).exit_code == 0

        good = sandbox.exec_python(describe, args=[6], kwargs={"times": 7})
        bad = sandbox.exec_python(lambda: 1 / 0)

    print(json.dumps([vars(good), vars(bad)]))
"""


def test_a_function_runs_in_the_sandbox(gateway):
    # This release is installed on the system's Python, which is also a local sandbox's.
    good, bad = gateway.python("0.0.111", PROGRAM)

    assert good == {"exit_code": 0, "stdout": "sandbox got 42\n", "stderr": ""}
    assert bad["exit_code"] == 1
    assert "ZeroDivisionError" in bad["stderr"]
