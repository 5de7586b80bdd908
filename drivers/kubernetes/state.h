/* What the parts of the kubernetes driver share. Any thread may use it. */
#pragma once

#include "certs/credential.h"
#include "config/kubernetes.h"
#include "drivers/driver.h"
#include "drivers/kubernetes/berths.h"
#include "drivers/kubernetes/login.h"

struct kubernetes {
    struct driver driver;
    struct arena arena;
    const char *namespace;
    struct kube_login login;
    struct credential link_authority;

    struct berths berths;
    struct dock *dock;
    struct kube_watch *watch;

    atomic_bool lacks_user_namespaces; /* a node has said so */
};

static inline struct kubernetes *
kubernetes_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct kubernetes, driver);
}
