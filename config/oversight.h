/* The settings for leases, approval and limits on commands. 0 is none throughout. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct oversight_config {
    /* For new sandboxes. */
    uint64_t lease_ms;
    uint64_t idle_sleep_ms;
    bool require_approval;
    struct strings auto_approve; /* the gateway judges them when it starts */
    uint64_t approval_timeout_ms;

    /* For each command. */
    uint64_t exec_timeout_ms;
    uint64_t exec_max_timeout_ms;
    uint64_t exec_output_bytes;
    uint64_t exec_max_output_bytes;
};
