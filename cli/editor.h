/* --editor: opening a sandbox's working folder in an editor's remote mode. */
#pragma once

#include "cli/context.h"

/* clang-format off */
#define EDITOR_FLAG { "editor", 0, "vscode|cursor", NULL, "Open it in this editor, over SSH" }
/* clang-format on */

/* Fails if the flag is there and names no editor. */
int editor_check(struct context *, struct error *);

/* Installs the sandbox's SSH configuration, starts the editor, and does not wait for it. */
int editor_open(struct context *, const char *sandbox, struct error *);
