/* What the commands about providers share. */
#pragma once

#include "cli/command.h"

extern const struct command provider_create_command;
extern const struct command provider_update_command;
extern const struct command provider_list_profiles_command;
extern const struct command provider_profile_command;
extern const struct command provider_refresh_command;

/* The provider in a reply, in which `metadata` is never NULL; NULL for a NULL reply. */
Provider *provider_of_reply(struct context *, ProviderResponse *reply, struct error *);

Provider *provider_get(struct context *, const char *name, struct error *);

/* Creates from its usual variables each provider that is missing and has a type's name. */
int provider_create_missing(struct context *, struct strings names, struct error *);

/* Makes a List call whose items are providers, and prints them as cli/listing.h does. */
int providers_print(struct context *, struct method, ProtobufCMessage *request, const char *none,
                    struct error *);

/* A built-in or imported one, as the workspace sees it, or under --global all workspaces. */
const ProviderProfile *provider_profile_get(struct context *, const char *id, struct error *);

/* Returns the KEY of KEY[=VALUE]. *value is NULL if there is none. */
const char *provider_split_pair(struct arena *, const char *pair, const char **value);

/* For --credential-expires-at, whose value has that `form`: milliseconds, or RFC 3339. */
int provider_parse_time(const char *text, const char *form, uint64_t *ms, struct error *);
