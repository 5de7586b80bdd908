/*
 * Merge operations as they are typed after the flags of `policy update`. A host may be an IPv6
 * address in brackets. Only the shape is checked here: policy_merge checks the values.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "proto/messages.h"

typedef PolicyMergeOperation *shorthand_parser(struct arena *, const char *text, struct error *);

/* HOST:PORT[:ACCESS[:PROTOCOL[:ENFORCEMENT[:OPTIONS]]]], as a rule with a name and no binaries. */
shorthand_parser shorthand_add_endpoint;

/* HOST:PORT */
shorthand_parser shorthand_remove_endpoint;

/* NAME */
shorthand_parser shorthand_remove_rule;

/* HOST:PORT:METHOD:PATH */
shorthand_parser shorthand_add_allow;
shorthand_parser shorthand_add_deny;
