/* A sandbox's three objects, which have one name. No I/O. */
#pragma once

#include "certs/link.h"
#include "drivers/driver.h"
#include "drivers/json.h"

#define KUBE_NAME_PREFIX "nacre-"
#define KUBE_LABEL_GATEWAY "nacre.gateway"
#define KUBE_LABEL_SANDBOX "nacre.sandbox"

/* The pod's containers. */
#define KUBE_SIDECAR "link"
#define KUBE_SANDBOX "sandbox"

/* Refuses settings that no object could be made from. */
int kube_check_settings(const struct driver_settings *, struct error *);

json_t *kube_claim(const struct driver_settings *, const struct driver_sandbox *);
json_t *kube_secret(const struct driver_settings *, const struct driver_sandbox *,
                    const struct link_identity *);
json_t *kube_pod(const struct driver *, const struct driver_sandbox *, bool has_own_users);

/* The id of the sandbox that an object belongs to, or NULL. */
const char *kube_sandbox_of(const json_t *object);
