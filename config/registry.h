/*
 * The gateways that this user's clients know, in the form that NVIDIA's SDKs and CLI read:
 *
 *     $XDG_CONFIG_HOME/openshell/active_gateway
 *     $XDG_CONFIG_HOME/openshell/gateways/NAME/metadata.json
 *     $XDG_CONFIG_HOME/openshell/gateways/NAME/mtls/{ca.crt,tls.crt,tls.key}
 *
 * Every call blocks on the disk, and refuses a name that is not one plain part of a path.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define REGISTRY_OIDC_CLIENT "openshell-cli"

/* How to log in. Each may be NULL. */
struct registration_oidc {
    const char *issuer;
    const char *client_id;
    const char *audience;
    const char *scopes; /* with spaces between */
};

struct registration {
    const char *name;
    const char *endpoint;  /* such as https://127.0.0.1:17670 */
    const char *auth_mode; /* "mtls", "oidc" or what another program wrote; NULL if it wrote none */
    uint16_t port;
    bool is_remote;

    /* PEM text, each NULL if there is no such file. */
    const char *ca;
    const char *certificate;
    const char *key;

    const char *workspace; /* where our CLI works unless it is told otherwise; or NULL */
    struct registration_oidc oidc;
};

/* Whether its calls carry a token (config/login.h) in place of a certificate. */
bool registry_has_login(const struct registration *);

int registry_check_name(const char *name, struct error *);

/* It need not exist. */
char *registry_folder(struct arena *, const char *name, struct error *);

/* $OPENSHELL_GATEWAY, else the selected gateway. ERROR_NOT_FOUND if there is neither. */
const char *registry_active(struct arena *, struct error *);

/* Reads the named gateway, or with NULL the active one. ERROR_NOT_FOUND if there is none. */
int registry_find(struct arena *, const char *name, struct registration *, struct error *);

/* The names, sorted. */
int registry_list(struct arena *, struct strings *names, struct error *);

/* Adds or replaces a gateway, for its owner's eyes only. An unchanged one is not touched. */
int registry_write(const struct registration *, struct error *);

/* Also ends its selection. ERROR_NOT_FOUND if there is no such gateway. */
int registry_remove(const char *name, struct error *);

/* Takes back a registration that was never selected, and leaves the other files of its folder. */
int registry_withdraw(const char *name, struct error *);

/* Makes a registered gateway the active one. */
int registry_select(const char *name, struct error *);

/* The same, unless another gateway that is still registered has been selected. */
int registry_select_if_none(const char *name, struct error *);
