#include "drivers/local/launcher/overlay.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

#define UPPER "changes"
#define WORK "work"

/* The kernel leaves this behind a volatile mount, and refuses the next one while it is there. */
#define VOLATILE_MARK WORK "/work/incompat"

/* A folder in the upper layer wins over a link or a file of that name in the image. */
static const struct {
    const char *name;
    mode_t mode;
} own_folders[] = {
    { "dev", 0755 },
    { "proc", 0555 },
    { "sandbox", 0755 },
    { "tmp", 01777 },
};

/* An image has these empty or from the host that built it, since engines mount their own. */
static const struct {
    const char *name;
    const char *text;
} own_settings[] = {
    { "hostname", LOCAL_HOSTNAME "\n" },
    { "hosts", LOCAL_HOSTS },
    { "resolv.conf", LOCAL_RESOLV_CONF },
};

/* -1 if something else has the name. In an earlier run a command may have put a link there. */
static int
open_new_folder(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, mode) < 0 && errno != EEXIST)
        must(-1, "make the sandbox's folder %s", name);
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void
add_settings(int image, int upper)
{
    struct stat status;

    /* A folder of ours would hide all that the image's link leads to. */
    if (fstatat(image, "etc", &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
        return;

    cleanup_fd int etc = open_new_folder(upper, "etc", 0755);
    for (size_t i = 0; etc >= 0 && i < COUNT(own_settings); i++) {
        const char *name = own_settings[i].name;
        const char *text = own_settings[i].text;
        cleanup_fd int fd = openat(etc, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

        if (fd >= 0 || errno != EEXIST)
            must(fd < 0 ? -1 : file_write_all(fd, text, strlen(text)), "write /etc/%s", name);
    }
}

void
overlay_mount(int image, int files, const char *target)
{
    cleanup_fd int upper = must(open_new_folder(files, UPPER, 0755), "open " UPPER);
    cleanup_fd int work = must(open_new_folder(files, WORK, 0700), "open " WORK);
    struct error error;

    for (size_t i = 0; i < COUNT(own_folders); i++) {
        const char *name = own_folders[i].name;

        if (mkdirat(upper, name, own_folders[i].mode) < 0 && errno != EEXIST)
            must(-1, "make the sandbox's /%s", name);
    }
    add_settings(image, upper);

    if (file_remove_tree(files, VOLATILE_MARK, &error) < 0)
        die("%s", error.message);

    /* Unless it is volatile, the overlay syncs the host's whole file system when it goes. */
    cleanup_free char *options =
        xasprintf("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,"
                  "userxattr,volatile",
                  image, upper, work);
    if (mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options) < 0)
        die("cannot mount an overlay on the image (%s): the state folder must be on a local file "
            "system such as ext4, XFS or Btrfs, and not on another overlay",
            strerror(errno));
}

bool
overlay_image_fills(int image, const char *name)
{
    cleanup_fd int folder = openat(image, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };
    struct error ignored;

    return folder >= 0 && file_list(folder, ".", &arena, &names, &ignored) == 0 && names.count > 0;
}
