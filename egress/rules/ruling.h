/* The outcome of a connection or a request, for the log and, if it is bad, for the caller. */
#pragma once

#include "base/buffer.h"
#include "policy/decide.h"

enum ruling_kind {
    RULING_ALLOWED,
    RULING_AUDITED,

    RULING_DENIED,
    RULING_CREDENTIAL_DENIED,
    RULING_MALFORMED,
    RULING_TOO_LARGE,
    RULING_BUSY,

    RULING_SERVER_FAILED,
    RULING_SERVER_LATE,
};

struct ruling {
    enum ruling_kind kind;
    bool is_about_content; /* so only the reason says what was asked for */
    enum policy_gap gap;
    struct address address; /* for POLICY_GAP_ADDRESS */
    char rule[128];
    char reason[512]; /* never holds a secret or a query */
};

/* Who wanted what. The host may be "", and the method and path NULL. */
struct subject {
    struct policy_connection connection;
    uint32_t pid;
    const char *method;
    const char *path;
};

/* These return -1 for a refusal, so that one is a single statement, and otherwise 0. */
int ruling_set(struct ruling *, enum ruling_kind, const char *format, ...) PRINTF(3, 4);
int ruling_from_policy(struct ruling *, const struct policy_decision *);

bool ruling_refuses(const struct ruling *);
unsigned ruling_status(const struct ruling *);
const char *ruling_code(const struct ruling *);

/* Appends the JSON that tells the caller of a refusal. */
void ruling_explain(const struct ruling *, const struct subject *, struct buffer *);
