# Settings for `openshell-gateway --config FILE`. Every key is optional, and the values that are
# not commented out are the defaults. Relative paths start from this file's folder.

port: 17670
bind_address: 127.0.0.1

# Plain HTTP for probes and for Prometheus. 0 is none.
health_port: 0
metrics_port: 0

# For exposed services. They are plain HTTP on loopback, and need a client certificate elsewhere.
# service_port: 17680
enable_loopback_service_http: true

# How long running commands may go on after SIGTERM.
drain_seconds: 20

# What the gateway registers as, for this user's clients.
name: nacre

# The first driver runs the sandboxes that do not ask for another.
drivers: [local]

# For the driver `external`.
# compute_driver_socket: /run/nacre/driver.sock

# The default is gateway.db in the state folder.
# db_url: sqlite:gateway.db
# peer_host: gateway-1.example.com

# More names for the certificate that the gateway makes for itself.
# server_san: [gw.example.com, 192.0.2.7]

# Your own server certificate, and a CA whose clients may connect.
# tls_cert: tls/server.crt
# tls_key: tls/server.key
# tls_client_ca: tls/clients.crt

certificate_lifetime: 730d

# An OpenID provider whose tokens are taken, on a port of their own.
# oidc_issuer: https://id.example.com/realms/openshell
oidc_port: 17673
oidc_audience: openshell-cli
oidc_jwks_ttl: 3600
oidc_roles_claim: realm_access.roles
oidc_admin_role: openshell-admin
oidc_user_role: openshell-user
# oidc_scopes_claim: scope

# For each client. 0 is no limit.
client_max_sandboxes: 256
grpc_rate_limit_requests: 300000
grpc_rate_limit_window_seconds: 60

log_level: info

# 0 turns the audit log off.
audit_max_records: 200000

# sandbox_image: python:3.13-slim
image_pull_policy: missing
sandbox_max_processes: 2048
egress_idle_seconds: 30

# The most sandboxes that all templates together keep ready, and how long one waits to be replaced.
warm_sandboxes: 32
warm_lifetime: 1h

# For the vm driver. The default folder is vm-kernel in the state folder.
# vm_kernel: vm-kernel
vm_accelerator: auto

# The default is provider.key in the state folder.
# provider_key: provider.key

# Folders for each sandbox that asks for none, and folders below which any client may share one.
# mount: ["/srv/datasets:/data:ro"]
# mount_roots: [/srv/projects]

# Freeze each new sandbox whenever it has been unused for this long.
# idle_sleep: 5m

# A lease for each sandbox that names none, and the default and the maximum for each command.
# lease: 24h
# exec_timeout: 10m
# exec_max_timeout: 1h
# exec_output: 16Mi
# exec_max_output: 1Gi

# For new sandboxes: hold each command that no pattern frees, until an admin decides.
require_approval: false
# auto_approve: ["ls *", "git status"]
approval_timeout: 10m

# Lets admins read providers' secrets, with GetProviderCredentials.
export_credentials: false

# With `policy`, a sandbox needs a rule for inference.local as for any other host.
inference_access: all

default_dialect: "0.1"

# For the kubernetes driver; docs/kubernetes.md has the defaults of those that are commented out.
# kubeconfig: kubeconfig.yaml
# sandbox_namespace: agents
# supervisor_image: registry.example.com/nacre-supervisor:0.1.0
link_port: 17671
# link_host: 192.0.2.7
# link_address: [nacre.agents.svc:17671]
# pod_runtime_class: kata
# pod_node_selector: [pool=agents]
# pod_tolerations: ["dedicated=agents:NoSchedule"]
# pod_pull_secrets: [registry-login]
# pod_storage_class: fast
pod_volume_size: 2Gi
pod_user_namespace: auto
pod_schedule_seconds: 30
