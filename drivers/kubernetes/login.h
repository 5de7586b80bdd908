/* The credentials of the moment, from wherever the kubeconfig says. Any thread may ask. */
#pragma once

#include <pthread.h>

#include "drivers/http.h"
#include "drivers/kubernetes/kubeconfig.h"

#define KUBE_MAX_CREDENTIAL MIB

struct kube_login {
    struct kubeconfig config;

    /* The plugin's last answer. */
    pthread_mutex_t lock;
    struct json_t *answer;
    int64_t expires_ms;
};

/* Addresses a request to a path of the API, and adds the credentials. It may run the plugin. */
int kube_login_apply(struct kube_login *, struct http_request *, const char *path, struct arena *,
                     struct error *);

/* Drops the plugin's answer, as when the cluster has refused it. */
void kube_login_forget(struct kube_login *);
