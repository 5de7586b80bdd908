/*
 * The gateway's settings. Each comes from a flag, else a variable, else the YAML file that
 * --config names, else its default. An error names the flag, the variable, or the file's line.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/log.h"

enum config_pull_policy {
    CONFIG_PULL_MISSING,
    CONFIG_PULL_ALWAYS,
    CONFIG_PULL_NEVER,
};

enum config_dialect {
    CONFIG_DIALECT_0_0,
    CONFIG_DIALECT_0_1,
};

struct gateway_config {
    /* If either is set, nothing else is. */
    bool show_help;
    bool show_version;

    bool report_host; /* for `openshell doctor check`, in place of a start */

    const char *name;         /* what it registers as */
    const char *state_folder; /* absolute; it may not exist yet */
    const char *bind_address; /* an IPv4 or IPv6 address, without brackets */
    uint16_t port;            /* 0 picks a free one */
    const char *db_url;       /* sqlite:PATH unless the user says otherwise */
    enum log_level log_level;
    enum config_dialect default_dialect;

    /* A port of 0 is not opened. */
    uint16_t health_port;
    uint16_t metrics_port;
    uint64_t drain_seconds;

    /* Paths. The first two come together or not at all. */
    const char *tls_cert;
    const char *tls_key;
    const char *tls_client_ca;
    struct strings server_sans;
    uint64_t certificate_lifetime_ms;

    /* For each client. 0 is no limit. */
    uint64_t client_max_sandboxes;
    uint64_t rate_limit_requests;
    uint64_t rate_limit_window_seconds;

    struct strings drivers;    /* at least one, none twice; the caller checks that they exist */
    const char *sandbox_image; /* or NULL for each driver's own default */
    enum config_pull_policy image_pull_policy;
    uint64_t sandbox_max_processes;
    const char *compute_driver_socket; /* a path, or NULL */

    struct strings mounts;      /* HOST:DEST[:ro], for a sandbox that asks for none */
    struct strings mount_roots; /* below which any client may share a folder */

    const char *provider_key; /* a path, or NULL for the one in the state folder */
    bool inference_needs_rule;
    uint64_t egress_idle_seconds;
};

/* `argv` does not start with the program's name. The settings live in the arena and in `argv`. */
int gateway_config_load(struct gateway_config *, struct arena *, int argc, char *const *argv,
                        struct error *);

void gateway_config_print_help(FILE *);
