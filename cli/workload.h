/* The flags that a sandbox and a template have in common. An absent flag leaves its output alone.
 */
#pragma once

#include "cli/context.h"

int workload_read_gpu(struct context *, GpuResourceRequirements **, struct error *);
int workload_read_driver_config(struct context *, Struct **, struct error *);

/* Of each variable whose name suggests a secret, unless --no-credential-warnings was given. */
void workload_warn_of_secrets(struct context *, struct map_entry *const *variables, size_t count);
