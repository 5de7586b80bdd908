# Settings for `openshell-gateway --config FILE`. Every key is optional, and the values that are
# not commented out are the defaults. Relative paths start from this file's folder.

port: 17670
bind_address: 127.0.0.1

# Plain HTTP for probes and for Prometheus. 0 is none.
health_port: 0
metrics_port: 0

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

# More names for the certificate that the gateway makes for itself.
# server_san: [gw.example.com, 192.0.2.7]

# Your own server certificate, and a CA whose clients may connect.
# tls_cert: tls/server.crt
# tls_key: tls/server.key
# tls_client_ca: tls/clients.crt

certificate_lifetime: 730d

# For each client. 0 is no limit.
client_max_sandboxes: 256
grpc_rate_limit_requests: 300000
grpc_rate_limit_window_seconds: 60

log_level: info

# sandbox_image: python:3.13-slim
image_pull_policy: missing
sandbox_max_processes: 2048
egress_idle_seconds: 30

# The default is provider.key in the state folder.
# provider_key: provider.key

# Folders for each sandbox that asks for none, and folders below which any client may share one.
# mount: ["/srv/datasets:/data:ro"]
# mount_roots: [/srv/projects]

# With `policy`, a sandbox needs a rule for inference.local as for any other host.
inference_access: all

default_dialect: "0.1"
