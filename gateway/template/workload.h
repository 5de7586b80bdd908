/* What a template may say, and what it comes to for a sandbox and for a pool. Pure. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "openshell/template.pb-c.h"

/* Refuses a template from which no sandbox could be made. */
int workload_check(const SandboxWorkloadTemplateSpec *, struct arena *, struct error *);

/*
 * The spec of a sandbox whose request has `own`, which may be NULL. It points into the arguments.
 * A request may add variables, but nothing that a driver acts on.
 */
SandboxSpec *workload_apply(const SandboxWorkloadTemplateSpec *, const SandboxSpec *own,
                            struct arena *, struct error *);

/* How many sandboxes its service level asks to have ready. */
uint32_t workload_pool_size(const SandboxWorkloadTemplateSpec *);
