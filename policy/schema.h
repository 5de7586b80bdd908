/*
 * The keys of a policy file, and the fields of the messages that they stand for. These tables drive
 * reading, checking and writing; a field that they do not list is one that we do not enforce.
 */
#pragma once

#include "base/error.h"
#include "proto/field.h"
#include "proto/messages.h"

#define SCHEMA_MAX_KEYS 32
#define SCHEMA_BODY_LIMIT "max_body_bytes" /* a file has it under json_rpc or mcp */
#define SCHEMA_NOT_ENFORCED "Nacre does not enforce this, and will not ignore it: remove it"

struct schema_key {
    const char *name;
    const char *field; /* if it is not called as the key is */
    bool required;
    bool may_be_off; /* in a file, 0, false and nothing are the same as leaving it out */

    int (*check)(const char *, struct error *); /* of text, or of each text in a list */
    uint32_t most;                              /* of a number, which is at least 1 */
    const char *const *words;                   /* of an enum, for the values from 1 */
    size_t n_words;
};

struct schema {
    const ProtobufCMessageDescriptor *descriptor;
    const struct schema_key *keys; /* in the order of writing; ends with a NULL name */
    const char *const *unenforced; /* OpenShell's other keys, ending with NULL; or NULL */
    const char *obsolete;          /* a key that is not read into this message, or NULL */
};

/* The layout of every entry of a map from text to messages. */
struct schema_entry {
    ProtobufCMessage base;
    const char *key;
    ProtobufCMessage *value;
};

/* For SandboxPolicy, and each message that a listed field holds. */
const struct schema *schema_of(const ProtobufCMessageDescriptor *);

const ProtobufCFieldDescriptor *schema_field(const struct schema *, const struct schema_key *);

/* The size of one value: a pointer, or four bytes. */
size_t schema_value_size(const ProtobufCFieldDescriptor *);

/* How many values the field has. One that is not repeated has none while it is at its default. */
size_t schema_count(const void *message, const ProtobufCFieldDescriptor *);

/* The address of one of them. */
void *schema_value(const void *message, const ProtobufCFieldDescriptor *, size_t index);
