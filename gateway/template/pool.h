/*
 * Warm pools, on the event loop: keeps as many spares (spare.h) as each template's service level
 * asks for, within the operator's limit.
 *
 * Each of several gateways keeps pools of its own, so that a claim asks nothing of another. Those
 * that are left remove what a dead one had.
 */
#pragma once

#include "config/gateway.h"
#include "gateway/template/spare.h"

/* Blocks: for start-up, once the drivers are open. The configuration stays valid. */
int pools_open(const struct gateway_config *, struct error *);

/* Brings the pools into line with the templates. It is also done now and then unasked. */
void pools_review(void);

/* An engine has come back: pools that have failed need wait no longer. */
void pools_retry(void);

/* The name now stands for another image, or for none. */
void pools_image_changed(const struct driver *, const char *name);

/*
 * Creates the sandbox of a record that has just been made, and gives the record a spare's id.
 * Returns NULL and changes nothing unless its template has a spare that is just what a driver would
 * make of it.
 */
struct sandbox *pool_claim(SandboxRecord *, const char *owner, struct arena *);

/* Adds annotations that say how its pool is doing on this gateway, if it asks for one. */
void pool_describe(const SandboxWorkloadTemplate *, ObjectMeta *, struct arena *);
