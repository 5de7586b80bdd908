/*
 * Where files live, by the XDG Base Directory Specification: a variable that is empty or relative
 * is ignored, and without HOME the home folder comes from the user database.
 *
 * Each call returns an absolute path, or NULL, and makes no folder.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* $XDG_CONFIG_HOME/openshell, which NVIDIA's clients read too. */
char *folders_config(struct arena *, struct error *);

/* $XDG_STATE_HOME/openshell/nacre, apart from the state of NVIDIA's gateway. */
char *folders_state(struct arena *, struct error *);
