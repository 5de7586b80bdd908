/* HTTP messages, apart from the version that carries them. Their text lives in an arena. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define HEAD_MAX_SIZE (128 * KIB)
#define HEAD_MAX_FIELDS 256
#define METHOD_MAX_LENGTH 32
#define LENGTH_UNKNOWN (-1)

struct field {
    const char *name;
    const char *value;
};

struct fields {
    struct field *items;
    size_t count;
    size_t capacity;
};

struct head {
    const char *method;
    const char *target;
    const char *authority; /* from Host or :authority; or NULL */

    unsigned status;
    const char *reason;

    /* Those that are meant for the far end. The members below stand for the rest. */
    struct fields fields;

    int64_t length; /* or LENGTH_UNKNOWN */
    const char *upgrade;
    bool chunked;
    bool closes;
    bool expects_continue;
    bool takes_trailers;
    bool is_version_1_0;
};

enum body_state {
    BODY_OPEN,
    BODY_ENDED,
    BODY_BROKEN,
};

/* What has come of a body and has not yet gone on. */
struct body {
    struct buffer data;
    struct fields trailers;
    enum body_state state;
};

/* Keeps the pointers. */
void fields_add(struct fields *, struct arena *, const char *name, const char *value);

/* The first value of that name, in any case, or NULL. */
const char *fields_get(const struct fields *, const char *name);

/* Drops those that only a head may have. */
void fields_keep_trailers(struct fields *);

/* How many bytes at the start may be part of a method or a field's name. */
size_t message_token_length(const char *text, size_t size);

/* Whether the bytes may be a field's value. */
bool message_is_text(const char *text, size_t size);

/*
 * Moves the fields about framing and the connection into the head's other members. Refuses whatever
 * would let two readers disagree on where the message ends or whom it is for.
 */
int head_digest(struct head *, struct error *);

bool head_response_has_body(const struct head *response, const char *method);

/* The usual phrase for a status that we make ourselves, or "". */
const char *message_reason(unsigned status);
