"""What someone has set up for OpenShell's gateway is carried over, or named."""

import pytest
import yaml
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import refused
from harness.gateway import SCOPE
from harness.ports import free_port

GATEWAY = "[openshell.gateway]\n"


def import_config(folder, text, check=True):
    (folder / "gateway.toml").write_bytes(text.encode())
    command = [programs.BIN / "openshell-gateway", "import-config", "gateway.toml"]
    return programs.run(command, cwd=folder, check=check)


def imported(folder, text):
    """The settings, and from each key that was left out to the reason."""
    result = import_config(folder, text)
    listed = result.stderr.partition("Good to know:")[0].splitlines()[1:]
    return yaml.safe_load(result.stdout) or {}, dict(line.split(": ", 2)[1:] for line in listed)


def test_a_gateway_starts_from_the_imported_file(new_gateway, tmp_path):
    port = free_port()
    text = f"""\ufeff# Saved on Windows
        [openshell]
        version = 1
        [openshell.gateway]
        bind_address = "127.0.0.2:{port}"
        log_level = 'debug'
        server_sans = [
            "gateway.test",  # for colleagues
        ]
    """
    result = import_config(tmp_path, text.replace("\n", "\r\n"))
    (tmp_path / "gateway.yaml").write_text(result.stdout)

    gateway = new_gateway(f"--config={tmp_path}/gateway.yaml", port=None).start()
    assert gateway.endpoint == f"127.0.0.2:{port}"
    assert gateway.client.health().status == pb.SERVICE_STATUS_HEALTHY
    assert "Not carried over" not in result.stderr


def test_each_key_is_carried_over_or_listed(tmp_path):
    text = """
        [openshell.gateway]
        compute_drivers = ["kubernetes"]
        default_image = "overridden:1"
        disable_tls = false
        log_level = "info,h2=warn"
        colour = "green"
        tls = { cert_path = "tls/it's.crt", key_path = "/keys/a: #b" }
        [openshell.drivers.kubernetes]
        namespace = "agents"
        default_image = "registry.test/agent:1"
        image_pull_secrets = ["one", "two"]
        enable_user_namespaces = true
        workspace_mode = "managed"
        [openshell.drivers.docker]
        sandbox_pids_limit = 7
    """
    settings, left_out = imported(tmp_path, text)

    assert settings == {
        "drivers": ["kubernetes"],
        "pod_pull_secrets": ["one", "two"],
        "pod_user_namespace": "always",
        "sandbox_image": "registry.test/agent:1",
        "sandbox_namespace": "agents",
        "tls_cert": f"{tmp_path}/tls/it's.crt",
        "tls_key": "/keys/a: #b",
    }
    assert list(left_out) == [
        "openshell.gateway.default_image",
        "openshell.gateway.log_level",
        "openshell.gateway.colour",
        "openshell.drivers.kubernetes.workspace_mode",
        "openshell.drivers.docker.sandbox_pids_limit",
    ]


def test_a_private_port_is_not_opened_to_others(tmp_path):
    text = 'bind_address = "0.0.0.0:1"\nmetrics_bind_address = "127.0.0.1:2"\n'
    settings, left_out = imported(tmp_path, GATEWAY + text + 'health_bind_address = "0.0.0.0:3"')

    assert settings == {"bind_address": "0.0.0.0", "port": 1, "health_port": 3}
    assert "others may reach" in left_out["openshell.gateway.metrics_bind_address"]


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ('[[openshell.supervisor.middleware]]\nname = "s3cret"', "supervisor middleware"),
        ('[[openshell.gateway.interceptors]]\nname = "s3cret"', "gateway interceptors"),
        ('[openshell.credential_drivers.vault]\ntoken = "s3cret"', "credential drivers"),
        ('[openshell.drivers.podman]\nprovider_spiffe_workload_api_socket = "s3cret"', "SPIFFE"),
        (GATEWAY + 'database_url = "postgres://a:s3cret@db.test"', "db_url"),
        (GATEWAY + "auth.allow_unauthenticated_users = true", "certificate"),
    ],
)
def test_what_nacre_lacks_is_named_without_its_value(tmp_path, text, feature):
    result = import_config(tmp_path, text)

    assert feature in result.stderr.partition("Not carried over")[2]
    assert "s3cret" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GATEWAY + "log_level = debug", "gateway.toml:2: expected a value"),
        ('[package]\nname = "a"', "below [openshell]"),
        ("[openshell]\nversion = 3", "gateway.toml:2: openshell.version"),
        (GATEWAY + 'tls.cert_path = "/a"', "tls-key"),
    ],
)
def test_a_bad_file_gives_no_settings(tmp_path, text, cause):
    result = import_config(tmp_path, text, check=False)

    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--disable-tls"], {}, "--disable-tls is refused"),
        (["--enable-mtls-auth", "false"], {}, "--enable-mtls-auth is refused"),
        (["--enable-operator-auth=true"], {}, "--enable-operator-auth is refused"),
        ([], {"OPENSHELL_DISABLE_TLS": "true"}, "OPENSHELL_DISABLE_TLS is refused"),
        ([], {"OPENSHELL_PROVIDER_SPIFFE_WORKLOAD_API_SOCKET": "/a"}, "Nacre has no SPIFFE"),
        (["--config", "gateway.toml"], {}, "import-config"),
        (["--driver", "steam"], {}, "steam"),
        ([], {"OPENSHELL_COMPUTE_DRIVER": "steam"}, "steam"),
    ],
)
def test_a_setting_that_cannot_be_kept_stops_the_start(new_gateway, flags, env, cause):
    assert cause in new_gateway(*flags, env=env).fail_to_start()


def test_what_has_no_effect_is_named_in_the_log(new_gateway):
    env = {
        "OPENSHELL_COMPUTE_DRIVER": "steam",
        "OPENSHELL_DISABLE_TLS": "false",
        "OPENSHELL_LOCAL_TLS_DIR": "/s3cret",
        "OPENSHELL_SERVER_PROT": "1",
        "OPENSHELL_WORKSPACE": "default",
    }
    gateway = new_gateway("--enable-mtls-auth=true", "--drivers=local", env=env)
    gateway.config.mkdir(parents=True)
    (gateway.config / "gateway.toml").touch()

    log = gateway.start().log
    assert {name for name in env if name in log} == {
        "OPENSHELL_LOCAL_TLS_DIR",
        "OPENSHELL_SERVER_PROT",
    }
    assert "gateway.toml is not read" in log
    assert "s3cret" not in log


@pytest.mark.parametrize(
    ("policy", "name"),
    [
        ({"network_middlewares": {"guard": {"middleware": "regex"}}}, "network_middlewares"),
        (
            {
                "network_policies": {
                    "web": {"endpoints": [{"host": "a.test", "port": 1, "token_grant_owner": "a"}]}
                }
            },
            "token_grant_owner",
        ),
    ],
)
def test_a_policy_that_needs_what_nacre_lacks_is_refused(gateway, policy, name):
    spec = {"policy": {"version": 1} | policy}

    with refused(StatusCode.INVALID_ARGUMENT, name):
        gateway.stub.CreateSandbox(pb.CreateSandboxRequest(workspace_scope=SCOPE, spec=spec))


def test_a_secret_in_a_credential_driver_is_refused(gateway):
    provider = {
        "metadata": {"name": "vaulted"},
        "type": "github",
        "credential_handles": {"GITHUB_TOKEN": {"driver": "vault", "handle": "a"}},
    }

    with refused(StatusCode.INVALID_ARGUMENT, "credential_handles", "credential drivers"):
        gateway.stub.CreateProvider(
            pb.CreateProviderRequest(workspace_scope=SCOPE, provider=provider)
        )
