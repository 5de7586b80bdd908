/* What the files of `rule` share. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define RULE_ID_FLAG { "chunk-id", 0, "ID", NULL, "The draft's id, or its first 8 characters" }
/* clang-format on */

extern const struct command rule_get_command;
extern const struct command rule_show_command;
extern const struct command rule_history_command;

/* The sandbox of the first operand, or the one last used; and --chunk-id, which is required. */
int rule_choose(struct context *, const char **sandbox, const char **id, struct error *);
