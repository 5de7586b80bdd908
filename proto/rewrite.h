/*
 * Edits a packed message, at any depth, by a table of rules. It copies only if a rule changes
 * something. The bytes have not been checked yet: what is broken or too deep is left for the check.
 */
#pragma once

#include "proto/dialect.h"
#include "proto/record.h"

/* Bounds the time and memory that a rewrite takes. The check admits fewer records than this. */
#define REWRITE_MAX_RECORDS 1000000

enum verdict {
    VERDICT_FAIL = -1, /* the error is set */
    VERDICT_KEEP,      /* the record stays, beside what the rule wrote */
    VERDICT_DROP,      /* what the rule wrote takes its place */
};

struct edit;

/* What to do with each record numbered `from`. The rules of one message type stand together. */
struct rule {
    const ProtobufCMessageDescriptor *message;
    uint32_t from;
    uint32_t to;
    enum verdict (*apply)(struct edit *);
};

struct rewrite {
    const struct rule *rules; /* ends with a zeroed one */
    size_t records_left;
    enum dialect dialect; /* for the rules to read or set */
    struct arena *arena;
    struct error *error;
};

/* One record, as its rule sees it. */
struct edit {
    struct rewrite *rewrite;
    struct slice message; /* that holds the record */
    struct record record;
    uint32_t to;
    struct buffer *output;
};

/* If anything changes, *bytes moves to the arena. */
int rewrite_message(struct rewrite *, const ProtobufCMessageDescriptor *, struct slice *bytes);

/* The first record with that number; a zeroed one if there is none. */
struct record rewrite_find(struct rewrite *, struct slice message, uint32_t number);
