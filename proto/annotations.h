/* Annotations on a create request that carry what OpenShell's messages have no field for. */
#pragma once

/* The driver to use, where the gateway runs several. */
#define ANNOTATION_DRIVER "nacre/driver"

/* "true" keeps the sandbox Ready after its main process has ended. */
#define ANNOTATION_OUTLIVE_COMMAND "nacre/outlive-command"
