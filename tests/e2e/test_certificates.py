"""The server's certificate: its names, its renewal, and the operator's own."""

import socket
import ssl
import time

from cryptography import x509

from harness import programs
from harness.calls import Interactive, exec_request
from harness.certificates import Identity
from harness.clients import Client
from harness.gateway import wait_until


def served(gateway):
    """The certificate that a new connection is shown."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(("127.0.0.1", gateway.port))) as stream:
        return x509.load_der_x509_certificate(stream.getpeercert(binary_form=True))


def names(path):
    certificate = x509.load_pem_x509_certificate(path.read_bytes())
    alternatives = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return {str(name.value) for name in alternatives.value}


def test_a_missing_name_is_explained_and_adding_it_keeps_the_ca(network, driver):
    gateway = network.gateway(driver, "--bind-address", "0.0.0.0")
    address = network.address("gw.example.com")
    early = Client(gateway, "--endpoint", f"https://{gateway.endpoint}").join()
    late = Client(gateway, "--endpoint", f"https://gw.example.com:{gateway.port}")

    refusal = network.inside(late.refusal, "gateway", "join", late.token)
    assert "not for gw.example.com; it is for: localhost, 127.0.0.1" in refusal
    assert "--server-san gw.example.com" in refusal

    gateway.flags += ["--server-san", f"gw.example.com,{address}"]
    gateway.restart()
    network.inside(late.join)
    early.cli("status")
    assert "https://gw.example.com:" in gateway.cli("client", "invite", "next").stderr


def test_a_replaced_ca_is_explained_at_the_first_call(new_gateway):
    gateway = new_gateway().start()
    gateway.flags = ["--port", str(gateway.port)]
    client = Client(gateway).join()
    (gateway.state / "tls/ca.pem").unlink()
    gateway.restart()

    refusal = client.refusal("sandbox", "list")
    assert "its CA was replaced" in refusal
    assert "gateway join" in refusal
    gateway.cli("status")


def test_the_certificate_renews_itself_under_an_open_stream(new_gateway):
    gateway = new_gateway("--certificate-lifetime", "8s").start()
    first = served(gateway)

    with Interactive(gateway.stub, exec_request(gateway.create(), "cat")) as command:
        command.send(stdin=b"before")
        command.expect(b"before")
        time.sleep(max(first.not_valid_after_utc.timestamp() + 1 - time.time(), 0))

        assert served(gateway).not_valid_after_utc > first.not_valid_after_utc
        gateway.cli("status")
        command.send(stdin=b"after")
        command.expect(b"beforeafter")

    # The fixture's own client still holds the first certificate.
    gateway.restart_with()


def test_the_operators_files_reload_under_an_open_stream(new_gateway):
    authority, gateway = Identity("CN=ours"), new_gateway("--tls-cert", "crt", "--tls-key", "key")
    first, second = (Identity(f"CN={name}", authority) for name in ("first", "second"))
    (gateway.folder / "crt").write_bytes(first.certificate + authority.certificate)
    (gateway.folder / "key").write_bytes(first.key)
    client = Client(gateway.start()).join()

    with Interactive(gateway.stub, exec_request(gateway.create(), "cat")) as command:
        (gateway.folder / "crt").write_bytes(second.certificate + authority.certificate)
        wait_until(lambda: "is not the key of" in gateway.log, "the half-made change is seen")
        assert served(gateway).subject == first.subject

        (gateway.folder / "key").write_bytes(second.key)
        wait_until(lambda: served(gateway).subject == second.subject, "the new one is served")
        command.send(stdin=b"still here")
        command.expect(b"still here")
    client.cli("status")


def test_generate_certs_makes_what_a_gateway_serves_and_keeps_its_ca(new_gateway):
    flags = ["--tls-cert", "pki/server/tls.crt", "--tls-key", "pki/server/tls.key"]
    gateway = new_gateway(*flags, "--tls-client-ca", "pki/ca.crt")
    folder = gateway.folder / "pki"

    def generate(*more):
        command = [gateway.bin / "openshell-gateway", "generate-certs", "--output-dir", folder]
        programs.run([*command, *more], env=gateway.env)
        return {file: file.read_bytes() for file in folder.rglob("*.*")}

    first = generate("--server-san", "one.example.com")
    assert generate() == first
    second = generate("--server-san", "two.example.com", "--server-san", "192.0.2.7")

    assert [file for file in first if first[file] != second[file]] == [folder / "server/tls.crt"]
    wanted = {"localhost", "one.example.com", "two.example.com", "192.0.2.7"}
    assert names(folder / "server/tls.crt") >= wanted
    assert {file.stat().st_mode & 0o777 for file in folder.rglob("*.key")} == {0o600}

    gateway.start().cli("gateway", "add", f"https://{gateway.endpoint}", "--local")
    assert "admin" in gateway.cli("whoami", "--gateway", "openshell").stdout


def test_generate_certs_never_replaces_a_ca_that_lost_its_key(new_gateway):
    gateway = new_gateway()
    command = [gateway.bin / "openshell-gateway", "generate-certs", "--output-dir", "pki"]
    programs.run(command, env=gateway.env, cwd=gateway.folder)
    before = (gateway.folder / "pki/ca.crt").read_bytes()
    (gateway.folder / "pki/ca.key").unlink()

    result = programs.run(command, env=gateway.env, cwd=gateway.folder, check=False)
    assert (result.returncode, "ca.key" in result.stderr) == (1, True)
    assert (gateway.folder / "pki/ca.crt").read_bytes() == before
