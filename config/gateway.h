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
#include "config/kubernetes.h"
#include "config/oidc.h"
#include "config/oversight.h"
#include "config/vm.h"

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
    bool has_file;

    const char *name;         /* what it registers as */
    const char *state_folder; /* absolute; it may not exist yet */
    const char *bind_address; /* an IPv4 or IPv6 address, without brackets */
    uint16_t port;            /* 0 picks a free one */
    const char *db_url;       /* sqlite:PATH unless the user says otherwise */
    const char *peer_host;    /* or NULL */
    enum log_level log_level;
    enum config_dialect default_dialect;

    uint64_t audit_max_records; /* 0 keeps no log */

    /* A port of 0 is not opened. */
    uint16_t health_port;
    uint16_t metrics_port;
    uint64_t drain_seconds;

    uint16_t service_port; /* with 0, one is chosen once there is a service */
    bool loopback_service_http;

    /* Paths. The first two come together or not at all. */
    const char *tls_cert;
    const char *tls_key;
    const char *tls_client_ca;
    struct strings server_sans;
    uint64_t certificate_lifetime_ms;

    struct oidc_config oidc;

    /* For each client. 0 is no limit. */
    uint64_t client_max_sandboxes;
    uint64_t rate_limit_requests;
    uint64_t rate_limit_window_seconds;

    struct strings drivers;    /* at least one, none twice; the caller checks that they exist */
    const char *sandbox_image; /* or NULL for each driver's own default */
    enum config_pull_policy image_pull_policy;
    uint64_t sandbox_max_processes;
    uint64_t warm_sandboxes;
    uint64_t warm_lifetime_ms;
    const char *compute_driver_socket; /* a path, or NULL */
    struct kubernetes_config kubernetes;
    struct vm_config vm;

    /* Each value that any source gave, as FLAG=VALUE, but for the database's with its password. */
    struct strings assigned;

    struct strings mounts;      /* HOST:DEST[:ro], for a sandbox that asks for none */
    struct strings mount_roots; /* below which any client may share a folder */

    const char *provider_key; /* a path, or NULL for the one in the state folder */
    bool exports_credentials;
    bool inference_needs_rule;
    uint64_t egress_idle_seconds;

    struct oversight_config oversight;
};

/* `argv` does not start with the program's name. The settings live in the arena and in `argv`. */
int gateway_config_load(struct gateway_config *, struct arena *, int argc, char *const *argv,
                        struct error *);

/* Whether a file with this text would load. Unless it `is_whole`, it may have half of a pair. */
int gateway_config_check(const char *text, bool is_whole, struct error *);

void gateway_config_print_help(FILE *);
