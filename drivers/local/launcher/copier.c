#include "drivers/local/launcher/copier.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/copy.h"
#include "drivers/local/launcher/loop.h"
#include "drivers/local/launcher/namespaces.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

/* A change of identity undoes this. */
static void
end_with_gateway(void)
{
    struct pollfd report = { .fd = STDERR_FILENO };

    must(prctl(PR_SET_PDEATHSIG, SIGTERM), "follow the gateway");
    if (poll(&report, 1, 0) > 0)
        _exit(1);
}

static void
copy_disk(void)
{
    struct error error;

    if (geteuid() == 0 && access(LOCAL_FILES, F_OK) == 0)
        loop_settle_disk();
    if (copy_entry(AT_FDCWD, STDIN_FILENO, LOCAL_DISK, &error) < 0)
        die("%s", error.message);
}

/* As the files' owner, and never as root. In its namespace no mode of theirs keeps it out. */
static void
copy_files(const char *tree, const struct stat *owner)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    struct error error;

    must(mkdirat(STDIN_FILENO, tree, 0700), "make a folder for the copy");
    cleanup_fd int from = must(open(tree, flags), "open the files");
    cleanup_fd int to = must(openat(STDIN_FILENO, tree, flags), "open the copy");
    must(fchown(to, owner->st_uid, owner->st_gid), "give the copy to uid %u", owner->st_uid);

    namespaces_enter_as_owner(owner->st_uid, owner->st_gid);
    end_with_gateway();
    if (copy_folder(from, to, &error) < 0)
        die("%s", error.message);
}

void
copier_run(const char *folder, const char *tree)
{
    struct stat owner;

    tree = tree != NULL ? tree : LOCAL_FILES;
    end_with_gateway();
    must(chdir(folder), "enter %s", folder);

    if (access(LOCAL_DISK, F_OK) == 0)
        copy_disk();
    if (stat(tree, &owner) == 0)
        copy_files(tree, &owner);
    _exit(0);
}
