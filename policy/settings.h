/*
 * OpenShell's run-time settings, for a sandbox or for the whole gateway. Of a setting that turns on
 * something which Nacre lacks, only the value that leaves it off is accepted.
 */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "proto/messages.h"

#define SETTING_OCSF "ocsf_json_enabled"
#define SETTING_PROVIDER_RULES "providers_v2_enabled"

/* Not in the table. Deleting this key deletes the global policy. */
#define SETTING_POLICY "policy"

struct setting {
    const char *key;
    bool is_boolean;     /* else it is text */
    const char *only;    /* the one value that is accepted, or NULL */
    const char *lacking; /* what any other value asks for */
};

/* Sorted, and ends with a NULL key. */
extern const struct setting setting_table[];

const struct setting *setting_find(const char *key, struct error *);

/* Takes a NULL value. */
int setting_check(const struct setting *, const SettingValue *, struct error *);

/* From a value as it is typed: a boolean is true, yes, on or 1, or one of their opposites. */
SettingValue *setting_parse(struct arena *, const struct setting *, const char *text,
                            struct error *);

/* "<unset>" for NULL, and for a value of a type that no setting has. */
const char *setting_format(const SettingValue *);
