/* The paths that the kubernetes driver, the sidecar and the supervisor's image agree on. */
#pragma once

#define SIDECAR_PROGRAM "/bin/nacre-sidecar"

/* A Secret, which only the sidecar's container mounts. */
#define SIDECAR_IDENTITY "/identity"
#define SIDECAR_AUTHORITY "ca.crt"
#define SIDECAR_CERTIFICATE "tls.crt"
#define SIDECAR_KEY "tls.key"

/* A folder that only root can enter. The sandbox's container mounts it too, at a random path. */
#define SIDECAR_SHARE "/dev/nacre"
#define SIDECAR_SUPERVISOR "nacre-supervisor"
#define SIDECAR_LINK_FOLDER "link"
#define SIDECAR_HOSTS "hosts"
#define SIDECAR_RESOLVER "resolv.conf"

/* In the pod that copies one volume to another. */
#define SIDECAR_ORIGINAL "/original"
#define SIDECAR_COPY "/copy"

#define SIDECAR_HOSTNAME "sandbox"
