/*
 * What `docker login` or `podman login` saved for the gateway's user. These files are searched:
 *
 *     $REGISTRY_AUTH_FILE, or else $XDG_RUNTIME_DIR/containers/auth.json
 *     $XDG_CONFIG_HOME/containers/auth.json
 *     $DOCKER_CONFIG/config.json, or else ~/.docker/config.json
 *
 * In each, the registry's helper under credHelpers comes first, then the credsStore, then the most
 * specific entry under auths. Nothing is cached, so a new login counts at once. No error holds a
 * secret. The calls block, for at most PROGRAM_PATIENCE_MS on each helper.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "drivers/image/reference.h"

/* A user and a password, or a token, or all NULL. */
struct credentials {
    const char *user;
    const char *password;
    const char *identity_token; /* an OAuth refresh token */
};

/* Returns 1, or 0 if the user has not logged in there, or -1 for a broken file or helper. */
int credentials_find(struct credentials *, struct arena *, const struct reference *,
                     struct error *);

/* The registries that the files name, each once. */
int credentials_list_registries(struct strings *, struct arena *, struct error *);

/* The name that Docker knows a registry's login by, which for Docker Hub is a URL. */
const char *credentials_server_address(const char *registry);

/* $DOCKER_CONFIG or ~/.docker. */
const char *credentials_docker_folder(struct arena *);
