/*
 * Which ports of which sandboxes are exposed. Records are as gateway/store/collection.h says. They
 * are kept under the sandbox's id, so a later sandbox of the same name inherits none.
 */
#pragma once

#include "gateway/loop.h"
#include "gateway/sandbox/sandbox.h"
#include "gateway/store/collection.h"
#include "nacre/service_records.pb-c.h"

#define EXPOSURE_MAX_PER_SANDBOX 32

/* Blocks: for start-up. `changed` runs after each edit, here or by another gateway. */
int exposures_load(loop_callback *changed, struct error *);

/* Once the sandboxes are known: removes what a crash has left of those that are gone. */
void exposures_sweep(void);

bool exposures_exist(void);

/* Never NULL. */
const ServicesRecord *exposures_of(const struct sandbox *);

/* NULL if there is none. */
const ServiceRecord *exposure_get(const struct sandbox *, const char *name);

/* ServiceRecords, oldest first, whose sandboxes exist. A NULL workspace is all of them. */
struct records exposures_list(const char *workspace, struct arena *);

/* Adds a service, for which there is room, or changes it. */
const ServiceRecord *exposure_put(struct transaction *, const struct sandbox *, const char *name,
                                  uint32_t port, bool passes_bearer);
void exposure_remove(struct transaction *, const struct sandbox *, const char *name);

/* For a sandbox that is about to be freed. */
void exposures_forget(const struct sandbox *);
