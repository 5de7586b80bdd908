/* What of a request may stand in the audit log. */
#pragma once

#include "gateway/audit/entry.h"

/*
 * Adds an argument PATH=VALUE for each field that is known to hold no secret. Any other text, and
 * all bytes, are left out; of a map of texts, only the keys are shown.
 */
void audit_add_fields(struct audit_entry *, const void *message);
