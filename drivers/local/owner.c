#include "drivers/local/owner.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <unistd.h>

/* Neither Debian nor systemd hands these out, and a container with 65536 ids still has them. */
#define FIRST_SPARE_ID 65520
#define LAST_SPARE_ID 65533

static bool
is_spare(id_t id)
{
    char scratch[4 * KIB];
    struct passwd user;
    struct passwd *found_user = NULL;
    struct group group;
    struct group *found_group = NULL;

    return getpwuid_r(id, &user, scratch, sizeof(scratch), &found_user) != ERANGE &&
           getgrgid_r(id, &group, scratch, sizeof(scratch), &found_group) != ERANGE &&
           found_user == NULL && found_group == NULL;
}

int
owner_choose(uid_t *uid, gid_t *gid, struct error *error)
{
    *uid = geteuid();
    *gid = getegid();
    if (*uid != 0)
        return 0;

    for (id_t id = FIRST_SPARE_ID; id <= LAST_SPARE_ID; id++) {
        if (is_spare(id)) {
            *uid = *gid = id;
            return 0;
        }
    }
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "root's sandboxes need an id from %d to %d that no user or group has: free "
                     "one, or run the gateway as another user",
                     FIRST_SPARE_ID, LAST_SPARE_ID);
}
