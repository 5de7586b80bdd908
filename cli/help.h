/* Help pages, made from the tree of commands. */
#pragma once

#include "cli/command.h"

void help_print(const struct invocation *, FILE *);

/* What follows a usage error: the synopsis, and how to get the whole page. */
void help_print_hint(const struct invocation *, FILE *);
