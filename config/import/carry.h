/* Turns one of OpenShell's values into lines of the draft. Private to config/import/. */
#pragma once

#include "config/import/draft.h"
#include "config/import/keys.h"

/* The error is the reason for leaving it out. Relative paths are taken from `folder`. */
int carry_value(struct draft *, const struct import_key *, const struct yaml_node *,
                const char *folder, struct error *);
