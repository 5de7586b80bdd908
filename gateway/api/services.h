/* The services that a sandbox is created with. */
#pragma once

#include "gateway/rpc/rpc.h"
#include "gateway/sandbox/sandbox.h"

/* The record is the one that the request is about to become, with its name and terms. */
int services_check_requested(struct rpc_call *, const CreateSandboxRequest *, const SandboxRecord *,
                             struct error *);

/* Right after the sandbox has been added: the store keeps order, so they are safe before it is. */
void services_expose_requested(const CreateSandboxRequest *, const struct sandbox *);

/* Fills in service_urls. */
void services_add_urls(struct rpc_call *, SandboxResponse *);
