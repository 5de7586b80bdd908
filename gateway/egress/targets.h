/*
 * Where a policy's binaries lead in the sandbox, when they are links. Only the supervisor can tell,
 * and a command may make or change a link at any time. A zeroed one knows nothing.
 */
#pragma once

#include "gateway/sandbox/link.h"
#include "nacre/egress.pb-c.h"

struct targets {
    /* Its owner sets this. `error` is NULL if the supervisor has answered. */
    void (*followed)(struct targets *, bool changed, const struct error *error);

    struct arena arena;
    struct strings paths;

    struct arena answer_arena;
    const Link__LinkTargets *answer; /* NULL until there is one for these paths */
    int64_t answered_ms;

    struct link_stream stream;
    struct timer *patience;
};

/* Takes the paths of a policy, which may be NULL, and drops a question that is under way. */
void targets_set_policy(struct targets *, const SandboxPolicy *);

/* Whether there is nothing to ask, or an answer from the last second. */
bool targets_are_fresh(const struct targets *);

bool targets_are_awaited(const struct targets *);

/* Asks the supervisor. `followed` comes on a later turn, unless this fails. */
int targets_follow(struct targets *, struct link *, struct error *);

/* Fills in `binary_targets`, which then points into the targets. */
void targets_configure(const struct targets *, Egress__Configure *, struct arena *);

/* Leaves it knowing nothing. This must come before the link is closed. */
void targets_forget(struct targets *);
