# docs/deployment.md is the manual.

# Where the cluster finds the two images that the build makes. Both are required.
gatewayImage: ""
supervisorImage: ""
imagePullSecrets: []

# More than one needs a database.
replicas: 1

# A Secret whose key `url` is postgres://... Without one, SQLite is kept on the gateway's volume.
databaseSecret: ""

# A Secret with ca.pem, link-ca.pem and provider.key. Without one, the chart makes them.
keysSecret: ""

# The names and addresses by which clients outside the cluster find the gateway. Tokens name the
# first.
hostnames: []

service:
  type: ClusterIP
  port: 17670
  nodePort: null
  annotations: {}

# It must exist. The default is the release's, whose Secrets are then all in the gateway's reach.
sandboxNamespace: ""

# Any other keys of the gateway's file (docs/configuration.md), such as sandbox_image.
settings: {}

# More variables for the gateway, such as HTTPS_PROXY, as in a container's `env`.
env: []

# Each gateway's own state folder. It cannot be changed by an upgrade.
storage:
  size: 2Gi
  className: ""

resources:
  requests: {cpu: 250m, memory: 256Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
