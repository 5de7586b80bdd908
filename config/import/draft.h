/* The file that an import is writing, and what it has to say. Private to config/import/. */
#pragma once

#include "base/yaml_tree.h"

struct draft {
    struct arena *arena;
    struct strings lines; /* of YAML, one for each setting */
    struct strings left_out;
    struct strings remarks;
};

/* These add a setting's line, unless the gateway would refuse it or it has another value by now. */
int draft_put(struct draft *, const char *setting, const char *text, struct error *);
int draft_put_list(struct draft *, const char *setting, const struct strings *, struct error *);

/* Reports the value, or else each key below it. */
void draft_leave_out(struct draft *, const struct yaml_node *, const char *reason);

void draft_remark(struct draft *, const struct yaml_node *, const char *text);
