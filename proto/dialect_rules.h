/* The tables behind proto/dialect.h. */
#pragma once

#include "proto/rewrite.h"

/* From any generation to the newest. They set the rewrite's dialect when a field shows it. */
extern const struct rule request_rules[];

/* From the newest to the rewrite's dialect. They never fail. */
extern const struct rule reply_rules[];

/* NetworkEndpoint's tls, enforcement and access, which are words in 0.0 and enums since. */
enum verdict word_to_enum(struct edit *);
enum verdict enum_to_word(struct edit *);

/* The numbers of the two fields in a map's entry, and in a Timestamp or Duration. */
enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2
};
enum {
    TIME_SECONDS = 1,
    TIME_NANOS = 2
};
