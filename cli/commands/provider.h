/* What the commands about providers share. */
#pragma once

#include "cli/command.h"

extern const struct command provider_create_command;
extern const struct command provider_update_command;

struct providers {
    Provider **items; /* in the context's arena */
    size_t count;
};

/* The provider in a reply, in which `metadata` is never NULL; NULL for a NULL reply. */
Provider *provider_of_reply(struct context *, ProviderResponse *reply, struct error *);

Provider *provider_get(struct context *, const char *name, struct error *);

/* Creates from its usual variables each provider that is missing and has a type's name. */
int provider_create_missing(struct context *, struct strings names, struct error *);

/* Adds a page of a list. */
void providers_add(struct context *, struct providers *, Provider **page, size_t count);

/* In the context's format. A table with no rows is the text `none`. */
int providers_print(struct context *, struct providers, const char *none, struct error *);
