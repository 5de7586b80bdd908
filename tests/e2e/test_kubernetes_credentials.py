"""Each way in which the gateway can prove itself to a real API server."""

import base64
import json

import pytest

from harness import programs
from harness.api_front import write_kubeconfig
from harness.calls import sh
from harness.cluster import NODE

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(300)]

RIGHTS = {
    "pods": "create,get,list,watch,delete",
    "persistentvolumeclaims": "create,get,list,delete",
    "secrets": "create,delete",
    "events": "list",
}


def complaints(gateway):
    """What the doctor finds wrong with the cluster, as one text."""
    rows = json.loads(gateway.cli("doctor", "check", "--output=json", check=False).stdout)
    assert any(row["driver"] == "kubernetes" for row in rows)
    return " ".join(row["detail"] for row in rows if row["outcome"] == "failed")


@pytest.fixture
def serving(new_gateway, driver, tmp_path):
    """Starts a gateway whose kubeconfig has that user."""

    def start(user, **more):
        authority = base64.b64encode((driver.folder / "cert.pem").read_bytes()).decode()
        cluster = {"server": f"https://{NODE}:6443", "certificate-authority-data": authority}
        flag = write_kubeconfig(tmp_path / "config", cluster | more, user)
        return new_gateway(*driver.flags, flag, env=driver.env).start()

    return start


@pytest.fixture
def certificate(driver, tmp_path):
    """An administrator's, as (certificate, key)."""
    files = tmp_path / "client.crt", tmp_path / "client.key"
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]
    command += ["-subj", "/O=system:masters/CN=test", "-out", files[0], "-keyout", files[1]]
    programs.run([*command, "-CA", driver.folder / "cert.pem", "-CAkey", driver.folder / "key.pem"])
    return [file.read_text() for file in files]


def plugin(folder, status):
    """An exec plugin that answers with the file `status`, and notes each run in `runs`."""
    (folder / "status").write_text(json.dumps({"kind": "ExecCredential", "status": status}))
    (folder / "plugin").write_text('#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>"$RUNS"; cat "$1"\n')
    (folder / "plugin").chmod(0o755)
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./plugin",
            "args": [str(folder / "status")],
            "env": [{"name": "RUNS", "value": str(folder / "runs")}],
            "provideClusterInfo": True,
        }
    }


def test_a_certificate_in_files_or_in_the_kubeconfig(serving, certificate):
    digits = [base64.b64encode(text.encode()).decode() for text in certificate]

    for user in (
        {"client-certificate": "client.crt", "client-key": "client.key"},
        {"client-certificate-data": digits[0], "client-key-data": digits[1]},
    ):
        assert complaints(serving(user)) == ""


def test_the_server_is_verified(serving, driver, certificate):
    user = {"token": driver.token}
    stranger = {"certificate-authority-data": base64.b64encode(certificate[0].encode()).decode()}

    assert "certificate" in complaints(serving(user, **stranger))
    assert "other.test" in complaints(serving(user, **{"tls-server-name": "other.test"}))
    assert complaints(serving(user, **stranger, **{"insecure-skip-tls-verify": True})) == ""


def test_a_plugin_runs_again_only_when_its_answer_is_refused_or_old(serving, driver, tmp_path):
    def runs():
        return (tmp_path / "runs").read_text().splitlines()

    gateway = serving(plugin(tmp_path, {"token": driver.token}))
    assert complaints(gateway) == ""
    [question] = map(json.loads, runs())
    assert question["spec"]["cluster"]["server"] == f"https://{NODE}:6443"

    gateway = serving(plugin(tmp_path, {"token": "revoked"}))
    assert "does not accept the gateway's credentials" in complaints(gateway)

    plugin(tmp_path, {"token": driver.token, "expirationTimestamp": "2020-01-31T09:30:00Z"})
    assert complaints(gateway) == ""
    (tmp_path / "status").unlink()
    assert "plugin failed" in complaints(gateway)


def test_a_plugin_may_give_a_certificate(serving, certificate, tmp_path):
    status = {"clientCertificateData": certificate[0], "clientKeyData": certificate[1]}

    assert complaints(serving(plugin(tmp_path, status))) == ""


def test_in_a_pod_it_follows_its_token_and_needs_only_the_listed_rights(
    new_gateway, driver, tmp_path
):
    for account in ("idle", "worker"):
        driver.kubectl("create", "serviceaccount", account)
    for kind, verbs in RIGHTS.items():
        driver.kubectl("create", "role", kind, f"--resource={kind}", f"--verb={verbs}")
        subject = f"--serviceaccount={driver.namespace}:worker"
        driver.kubectl("create", "rolebinding", kind, f"--role={kind}", subject)

    (tmp_path / "ca.crt").write_bytes((driver.folder / "cert.pem").read_bytes())
    (tmp_path / "namespace").write_text(driver.namespace)
    (tmp_path / "token").write_text(driver.kubectl("create", "token", "idle"))

    flags = ["--drivers=kubernetes", "--link-port=0", "--pod-user-namespace=never"]
    flags += [f"--supervisor-image={driver.supervisor_image}", "--sandbox-image=localhost/debian"]
    service = {"KUBERNETES_SERVICE_HOST": NODE, "KUBERNETES_SERVICE_PORT": "6443"}
    gateway = new_gateway(*flags, env=driver.env | service)
    mount = """mount -t tmpfs run /run; mkdir -p /run/secrets/kubernetes.io
        ln -s "$0" /run/secrets/kubernetes.io/serviceaccount; exec "$@" """
    gateway._prefix += ["unshare", "--mount", "sh", "-ec", mount, tmp_path]
    gateway.start()

    assert "may not create pods, get pods" in complaints(gateway)

    (tmp_path / "token").write_text(driver.kubectl("create", "token", "worker"))
    assert complaints(gateway) == ""
    assert sh(gateway.create(), "echo hi") == "hi\n"
