/* The settings of the kubernetes driver, which judges them when it opens. Text may be NULL. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct kubernetes_config {
    const char *kubeconfig;
    const char *namespace;
    const char *supervisor_image;

    uint16_t link_port;
    const char *link_host;
    struct strings link_addresses;

    const char *runtime_class;
    struct strings node_selector;
    struct strings tolerations;
    struct strings pull_secrets;
    const char *storage_class;
    const char *volume_size;
    const char *user_namespace;
    uint64_t schedule_seconds;
};
