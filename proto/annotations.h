/* Annotations on a create request that carry what OpenShell's messages have no field for. */
#pragma once

/* The driver to use, where the gateway runs several. */
#define ANNOTATION_DRIVER "nacre/driver"

/* "true" keeps the sandbox Ready after its main process has ended. */
#define ANNOTATION_OUTLIVE_COMMAND "nacre/outlive-command"

/* A duration such as 15m, after which the sandbox is deleted; or "none". */
#define ANNOTATION_LEASE "nacre/lease"

/* When that will be, in RFC 3339. The gateway sets it, and a request may not. */
#define ANNOTATION_LEASE_EXPIRES "nacre/lease-expires"

/* "true" holds each command until an admin decides. */
#define ANNOTATION_REQUIRE_APPROVAL "nacre/require-approval"

/* Patterns, one to a line, of simple commands that need no decision. */
#define ANNOTATION_AUTO_APPROVE "nacre/auto-approve"

/* A duration, after which no decision means no. */
#define ANNOTATION_APPROVAL_TIMEOUT "nacre/approval-timeout"

/* A duration for a command that names none, and a size such as 1Mi for each command's output. */
#define ANNOTATION_EXEC_TIMEOUT "nacre/exec-timeout"
#define ANNOTATION_EXEC_OUTPUT "nacre/exec-output"

/* A duration without use, after which its processes are frozen until the next; or "none". */
#define ANNOTATION_IDLE_SLEEP "nacre/idle-sleep"

/* Folders of the host's to share: HOST:DEST[:ro] on each line. */
#define ANNOTATION_MOUNTS "nacre/mounts"

/* The name of the snapshot whose files it starts with. */
#define ANNOTATION_FROM_SNAPSHOT "nacre/from-snapshot"

/* The gateway sets the rest. On a sandbox: "true" if it came from a warm pool. */
#define ANNOTATION_FROM_POOL "nacre/from-pool"

/* On a template: how many sandboxes its pool has ready, and why that stays short if it does. */
#define ANNOTATION_POOL_READY "nacre/pool-ready"
#define ANNOTATION_POOL_TROUBLE "nacre/pool-trouble"
