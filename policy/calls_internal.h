/* What calls.c and calls_graphql.c share. */
#pragma once

#include "policy/calls.h"
#include "policy/envelope.h"

/* Copies the texts. Each item of a batch may add two calls. */
int calls_add(struct calls *, const char *method, const char *name, struct error *);

/* These read one request: from a URL, from a POST's JSON, and from a message's. */
int calls_read_graphql_url(const struct target *, struct calls *, struct error *);
int calls_read_graphql(json_t *, const struct target *, struct calls *, struct error *);
int calls_read_graphql_message(json_t *, struct calls *, struct error *);
