/*
 * The generations of OpenShell's protocol. Handlers know only the newest; requests of the older
 * ones are translated on the way in, and replies on the way out.
 *
 * What a handler sees of an older request:
 *  - a workspace's name becomes a selector, and no name stays no selector;
 *  - a sandbox's id stays in the field that holds a name today;
 *  - the offset N becomes the page token "@N";
 *  - a host and port in AddAllowRules or AddDenyRules become a target with nothing else set;
 *  - the deletion of a provider, a refresh or a service, or the revocation of a session, allows it
 *    to be missing;
 *  - a create that sets a command gains the annotation ANNOTATION_OUTLIVE_COMMAND.
 *
 * A request that could have a selector and has none counts as older, unless it is `global` or about
 * profiles. Replies carry times and outcomes in both forms, whoever asks, so a wrong guess matters
 * only to a policy's endpoints and a sandbox's phase.
 */
#pragma once

#include <stdbool.h>

#include "proto/wire.h"

enum dialect {
    DIALECT_UNKNOWN,
    DIALECT_0_0, /* releases 0.0.72 to 0.0.116 */
    DIALECT_0_1,
    DIALECT_0_0_EARLY, /* those up to 0.0.87, which know of no workspace and no stopped sandbox */
};

static inline bool
dialect_is_older(enum dialect dialect)
{
    return dialect == DIALECT_0_0 || dialect == DIALECT_0_0_EARLY;
}

/* Like wire_unpack. Sets *dialect if the request shows which it is in, and else leaves it. */
void *dialect_unpack(const ProtobufCMessageDescriptor *, struct slice bytes, enum dialect *dialect,
                     struct arena *, struct error *);

/* Turns DIALECT_0_0 into DIALECT_0_0_EARLY unless the request shows that its sender is later. */
enum dialect dialect_narrow(enum dialect shown, const void *request);

/* For a request that is the same bytes in every generation, once its sender's is known. */
void dialect_complete(void *request, enum dialect);

/* Like wire_pack, as that generation expects the reply. */
struct slice dialect_pack(const void *message, enum dialect, struct arena *);

/* DIALECT_UNKNOWN if the header does not tell. */
enum dialect dialect_of_user_agent(const char *user_agent);
