/* One row of the view: a message from the gateway, with what the lists need to know of it. */
#pragma once

#include "cli/term/traffic.h"
#include "nacre/approvals.pb-c.h"
#include "proto/messages.h"

enum item_kind {
    ITEM_SANDBOX,
    ITEM_COMMAND, /* it waits for approval */
    ITEM_RULE,    /* a draft */
    ITEM_TRAFFIC,
};

struct item {
    struct arena arena; /* holds all that it points to */
    enum item_kind kind;
    union {
        const Sandbox *sandbox;
        const Approval *approval;
        const PolicyChunk *chunk;
        struct {
            const SandboxLogLine *line;
            struct traffic traffic;
        };
    };

    const char *id;
    const char *workspace;
    const char *sandbox_name;
    const char *sandbox_id;
    const char *summary; /* of a command or a rule */
    int64_t time_ms;

    /* No other item has had its serial. It shares its edition with those that it merely updates. */
    uint64_t serial;
    uint64_t edition;

    bool is_stale; /* for a sweep: it has not been put since it was marked */
    bool is_closed;
    char outcome[128]; /* why it waits no more */
};

/* Each copies its arguments. They return NULL for a message that lacks a part, or is no traffic. */
struct item *item_of_sandbox(const Sandbox *);
struct item *item_of_command(const Approval *);
struct item *item_of_rule(const ObjectMeta *sandbox, const PolicyChunk *);
struct item *item_of_traffic(const ObjectMeta *sandbox, const SandboxLogLine *);

void item_free(struct item *);

/* Whether one who has read `old` knows all that a decision on `new` would mean. */
bool item_is_update(const struct item *old, const struct item *new);

bool item_is_decidable(const struct item *);
