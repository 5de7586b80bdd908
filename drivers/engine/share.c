#include "drivers/engine/share.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"

#define SUPERVISOR "nacre-supervisor"
#define HOSTS "hosts"

/* Leaves an equal file alone, so that all sandboxes keep sharing its pages. */
static int
update_file(const char *path, const void *data, size_t size, struct error *error)
{
    cleanup_buffer struct buffer present = { 0 };

    if (file_read(AT_FDCWD, path, SHARE_MAX_SUPERVISOR, &present, error) == 0 &&
        present.size == size && memcmp(buffer_text(&present), data, size) == 0)
        return 0;
    return file_replace(path, data, size, 0755, error);
}

static int
copy_file(const char *from, const char *to, struct error *error)
{
    cleanup_buffer struct buffer contents = { 0 };

    if (file_read(AT_FDCWD, from, SHARE_MAX_SUPERVISOR, &contents, error) < 0)
        return -1;
    return update_file(to, buffer_text(&contents), contents.size, error);
}

int
share_install(const struct driver_settings *settings, struct error *error)
{
    static const char names[] = "127.0.0.1 localhost " ENGINE_HOSTNAME "\n::1 localhost\n";
    cleanup_arena struct arena arena = { 0 };
    cleanup_free char *supervisor = xasprintf("%s/" SUPERVISOR, settings->folder);
    cleanup_free char *hosts = xasprintf("%s/" HOSTS, settings->folder);

    if (copy_file(driver_supervisor_for_images(settings, &arena), supervisor, error) < 0)
        return -1;
    return update_file(hosts, names, strlen(names), error);
}

/* Makes `path` a hard link to the driver's file of that name, or failing that a copy. */
static int
renew_file(const struct driver_settings *settings, const char *path, struct error *error)
{
    cleanup_free char *installed = xasprintf("%s/%s", settings->folder, basename(path));
    struct stat ours, theirs;

    if (stat(installed, &ours) == 0 && stat(path, &theirs) == 0 && ours.st_dev == theirs.st_dev) {
        if (ours.st_ino == theirs.st_ino)
            return 0;
        (void)unlink(path);
    }
    return link(installed, path) == 0 ? 0 : copy_file(installed, path, error);
}

/* Lets one more user pass through a folder that is otherwise its owner's alone. */
static int
admit_user(int folder, uid_t user)
{
    const uint32_t nobody = (uint32_t)ACL_UNDEFINED_ID;
    const struct {
        uint32_t version;
        struct posix_acl_xattr_entry entries[5];
    } list = {
        htole32(POSIX_ACL_XATTR_VERSION),
        {
            { htole16(ACL_USER_OBJ), htole16(ACL_READ | ACL_WRITE | ACL_EXECUTE), nobody },
            { htole16(ACL_USER), htole16(ACL_EXECUTE), htole32(user) },
            { htole16(ACL_GROUP_OBJ), 0, nobody },
            { htole16(ACL_MASK), htole16(ACL_EXECUTE), nobody },
            { htole16(ACL_OTHER), 0, nobody },
        },
    };

    return fsetxattr(folder, "system.posix_acl_access", &list, sizeof(list), 0);
}

static int
make_outside(const char *path, uid_t engine_user, struct error *error)
{
    struct stat status;

    if (file_make_folders(AT_FDCWD, path, 0700, error) < 0)
        return -1;

    cleanup_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0 || status.st_uid != geteuid())
        return error_set(error, ERROR_PERMISSION_DENIED, "%s is someone else's; have it removed",
                         path);
    if (admit_user(folder, engine_user) < 0)
        return error_errno(error,
                           "run the gateway as the engine's user, %u, who cannot be let into %s",
                           engine_user, path);
    return 0;
}

/* Returns the share's real path. */
static const char *
make_share(struct arena *arena, const char *home, const struct engine_address *address,
           const char *id, struct error *error)
{
    const char *inside = arena_printf(arena, "%s/share", home);
    struct stat socket;

    if (file_make_folders(AT_FDCWD, home, 0700, error) < 0)
        return NULL;
    if (stat(address->socket, &socket) < 0 || socket.st_uid == 0 || socket.st_uid == geteuid())
        return file_make_folders(AT_FDCWD, inside, 0700, error) < 0 ? NULL : inside;

    const char *outside = arena_printf(arena, DRIVER_OUTSIDE_PREFIX "%s", id);
    if (symlink(outside, inside) < 0 && errno != EEXIST) {
        error_errno(error, "cannot make %s", inside);
        return NULL;
    }
    return make_outside(outside, socket.st_uid, error) < 0 ? NULL : outside;
}

const char *
share_home(struct arena *arena, const struct driver_settings *settings, const char *id)
{
    return arena_printf(arena, "%s/%s", settings->folder, id);
}

int
share_prepare(struct share *share, struct arena *arena, const struct driver_settings *settings,
              const struct engine_address *address, const char *id, struct error *error)
{
    const char *folder = make_share(arena, share_home(arena, settings, id), address, id, error);

    if (folder == NULL)
        return -1;
    share->supervisor = arena_printf(arena, "%s/" SUPERVISOR, folder);
    share->hosts = arena_printf(arena, "%s/" HOSTS, folder);
    share->link_folder = arena_printf(arena, "%s/link", folder);

    /* The container's root may be any user out here. The folders above it are the guard. */
    if (file_make_folders(AT_FDCWD, share->link_folder, 0700, error) < 0)
        return -1;
    if (chmod(share->link_folder, 0777) < 0)
        return error_errno(error, "cannot open up %s", share->link_folder);

    if (renew_file(settings, share->supervisor, error) < 0)
        return -1;
    return renew_file(settings, share->hosts, error);
}

const char *
share_link_folder(struct arena *arena, const struct driver_settings *settings, const char *id)
{
    return arena_printf(arena, "%s/%s/share/link", settings->folder, id);
}

static int
write_image(const char *folder, const json_t *saved, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/image.json", folder);
    cleanup_free char *text = must_allocate(json_dumps(saved, JSON_COMPACT));

    return file_replace(path, text, strlen(text), 0600, error);
}

static json_t *
read_image(const char *folder, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/image.json", folder);
    cleanup_buffer struct buffer text = { 0 };

    if (file_read(AT_FDCWD, path, JSON_MAX_FILE_SIZE, &text, error) < 0)
        return NULL;
    return json_parse((struct slice){ text.data, text.size }, path, error);
}

int
share_save_image(const struct driver_settings *settings, const char *id, const json_t *image,
                 struct error *error)
{
    cleanup_free char *home = xasprintf("%s/%s", settings->folder, id);
    json_auto_t *saved =
        json_pack("{s:s, s:s, s:O?}", "User", json_text_at(image, "Config.User"), "WorkingDir",
                  json_text_at(image, "Config.WorkingDir"), "Env", json_at(image, "Config.Env"));

    return write_image(home, saved, error);
}

int
share_copy_image(const char *from, const char *to, const struct stat *owner, struct error *error)
{
    json_auto_t *saved = read_image(from, error);

    if (saved == NULL)
        return -1;
    if (owner != NULL) {
        json_object_set_new(saved, "FormerUid", json_integer(owner->st_uid));
        json_object_set_new(saved, "FormerGid", json_integer(owner->st_gid));
    }
    return write_image(to, saved, error);
}

static const char *
copy_if_set(struct arena *arena, const char *text)
{
    return text_empty(text) ? NULL : arena_strdup(arena, text);
}

int
share_load_image(struct driver_link *link, struct arena *arena,
                 const struct driver_settings *settings, const char *id, struct error *error)
{
    json_auto_t *saved = read_image(share_home(arena, settings, id), error);

    if (saved == NULL)
        return -1;

    link->user = copy_if_set(arena, json_text_at(saved, "User"));
    link->workdir = copy_if_set(arena, json_text_at(saved, "WorkingDir"));
    link->environment = json_strings_at(arena, saved, "Env");
    link->former_uid = (uint32_t)json_integer_value(json_at(saved, "FormerUid"));
    link->former_gid = (uint32_t)json_integer_value(json_at(saved, "FormerGid"));
    return 0;
}

int
share_remove(const struct driver_settings *settings, const char *id, struct error *error)
{
    cleanup_free char *outside = xasprintf(DRIVER_OUTSIDE_PREFIX "%s", id);
    cleanup_free char *home = xasprintf("%s/%s", settings->folder, id);
    struct stat status;

    if (lstat(outside, &status) == 0 && status.st_uid == geteuid() &&
        file_remove_tree(AT_FDCWD, outside, error) < 0)
        return -1;
    return file_remove_tree(AT_FDCWD, home, error);
}

int
share_list(const struct driver_settings *settings, json_t *ids, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };

    if (file_list(AT_FDCWD, settings->folder, &arena, &names, error) < 0)
        return -1;

    for (size_t i = 0; i < names.count; i++) {
        if (driver_is_id(names.items[i]))
            json_object_set_new(ids, names.items[i], json_true());
    }
    return 0;
}
