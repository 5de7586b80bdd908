/* What a pod's status means for its sandbox. No I/O. */
#pragma once

#include "drivers/json.h"

enum pod_stage {
    POD_UNPLACED, /* it fits no node */
    POD_STARTING,
    POD_RUNNING,
    POD_ENDED, /* or it will never run */
};

/* The reason is one word. Both are "" if the status says nothing. */
struct pod_status {
    enum pod_stage stage;
    const char *reason;
    const char *message;
};

/* The messages of a pod that has ended start with these, if they apply. */
#define POD_DELETED "its pod was deleted"
#define POD_NO_USERS "its node cannot give its pod a user namespace"

struct pod_status pod_judge(const json_t *pod, struct arena *);

/* Lets the newest event of a pod that is on its way, or of its claim, speak for it. */
void pod_add_event(struct pod_status *, const json_t *events, struct arena *);
