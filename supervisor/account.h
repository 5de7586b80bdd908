/*
 * Whom commands run as, worked out from the text of an image's /etc/passwd and /etc/group. A static
 * program cannot use NSS, and must not load an image's modules anyway. Pure: no I/O.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

#define ACCOUNT_MAX_GROUPS 64

/* No id in it is 0. */
struct account {
    const char *name;
    const char *home; /* or "" */
    uid_t uid;
    gid_t gid;
    gid_t groups[ACCOUNT_MAX_GROUPS];
    size_t n_groups;

    /* Whether the image's files have a line for the uid, and for the gid. */
    bool user_is_listed;
    bool group_is_listed;
};

/* Any of the strings may be empty. */
struct account_request {
    const char *passwd_text;
    const char *group_text;

    const char *user; /* the policy's: a name or a number */
    const char *group;
    const char *image_user; /* USER or USER:GROUP */

    /* Whose the files of a snapshot are, or 0. They stand for `sandbox`, and beat the image. */
    uid_t former_uid;
    gid_t former_gid;

    /* The only ids that will do, and why; or 0. */
    uid_t own_uid;
    gid_t own_gid;
    const char *own_reason;
};

/*
 * The policy's choice is obeyed or refused. Without one the image's is taken, unless it is root or
 * unknown, and then `sandbox`, which is uid 1000 in an image that lacks it.
 */
int account_choose(const struct account_request *, struct arena *, struct account *,
                   struct error *);
