/* What the driver needs of the host. Each is looked for anew, so it may come after the start. */
#pragma once

#include "drivers/vm/state.h"

struct need {
    const char *subject;
    const char *remedy;

    /* Returns its path or version, or NULL with what is wrong. */
    const char *(*find)(const struct vm *, struct arena *, struct error *);
};

/* It ends with an empty one. */
extern const struct need needs[];

const char *needs_find_qemu(const struct vm *, struct arena *, struct error *);

/* Fails with the first that is missing, and its remedy. */
int needs_check(const struct vm *, struct error *);
