/* Where the cluster is, and who we are to it: from kubeconfig files, or from the pod that we run
 * in. */
#pragma once

#include "base/yaml_tree.h"

/* One of the two is set, or neither. A file is read at each use, since it may be rotated. */
struct kube_source {
    const char *text;
    const char *path;
};

/* Text that is not given is NULL. */
struct kubeconfig {
    const char *server; /* a URL with no final slash */
    const char *host;   /* the URL's, as base/host.h spells it */
    const char *port;
    const char *prefix;      /* the URL's path, or "" */
    const char *server_name; /* to verify in place of the host */
    const char *proxy;
    struct kube_source authority;
    bool unverified;
    const char *namespace;

    struct kube_source token;
    struct kube_source certificate;
    struct kube_source key;

    /* A program that gives those three, if it has arguments. */
    struct {
        struct strings arguments;
        struct strings environment;
        const char *api_version;
        bool wants_cluster;
    } plugin;
};

/* Reads the file; or with NULL the pod's account, else $KUBECONFIG, else ~/.kube/config. */
int kubeconfig_load(struct kubeconfig *, struct arena *, const char *path, struct error *);

/* The current context of these files, among which the first to have a name wins. No I/O. */
int kubeconfig_read(struct kubeconfig *, struct arena *, const struct yaml_node *const *files,
                    size_t count, struct error *);
