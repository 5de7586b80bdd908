#include "cli/image/build.h"

#include <libgen.h>
#include <limits.h>
#include <openssl/sha.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/image/ignore.h"
#include "cli/image/tar.h"
#include "cli/image/transfer.h"
#include "cli/output.h"

#define IGNORE_FILE ".dockerignore"
#define TAG_BYTES 6

struct build {
    const char *folder; /* absolute */
    const char *dockerfile;
    int root;
    struct ignore ignore;
    struct transfer *transfer;
};

static const char zeros[2 * TAR_BLOCK_SIZE];

static bool
is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* The Dockerfile that the path is or holds, or NULL. */
static char *
find_dockerfile(struct arena *arena, const char *path)
{
    static const char *const names[] = { "Dockerfile", "Containerfile" };
    const char *own_name = basename(arena_strdup(arena, path));

    for (size_t i = 0; i < COUNT(names); i++) {
        char *inside = arena_printf(arena, "%s/%s", path, names[i]);

        if (is_file(inside))
            return inside;
        if (strcasestr(own_name, names[i]) != NULL && is_file(path))
            return arena_strdup(arena, path);
    }
    return NULL;
}

static int
locate(struct build *build, struct arena *arena, const char *path, struct error *error)
{
    char *dockerfile = find_dockerfile(arena, path);

    if (access(path, F_OK) < 0)
        return error_errno(error, "cannot build from %s", path);
    if (dockerfile == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s is neither a Dockerfile nor a folder with one\n"
                         "For an archive of an image, run: %s image load FILE",
                         path, output_program());

    build->dockerfile = basename(arena_strdup(arena, dockerfile));
    cleanup_free char *folder = realpath(dirname(dockerfile), NULL);
    if (folder == NULL)
        return error_errno(error, "cannot find the folder of %s", path);

    build->folder = arena_strdup(arena, folder);
    return 0;
}

/* A Dockerfile's own list takes the place of the folder's. */
static int
read_ignore(struct build *build, struct arena *arena, struct error *error)
{
    const char *path = arena_printf(arena, "%s/%s" IGNORE_FILE, build->folder, build->dockerfile);

    if (access(path, F_OK) < 0)
        path = arena_printf(arena, "%s/" IGNORE_FILE, build->folder);

    const char *text = file_read_text(AT_FDCWD, path, IGNORE_MAX_SIZE, arena, error);
    if (text == NULL)
        return error->number == ENOENT ? 0 : -1;
    return ignore_parse(&build->ignore, arena, text, error) < 0 ? error_wrap(error, "%s", path) : 0;
}

static int
send_entry(const struct build *build, const char *path, const struct stat *status,
           struct error *error)
{
    cleanup_buffer struct buffer header = { 0 };
    char target[PATH_MAX] = "";

    if (S_ISLNK(status->st_mode) && readlinkat(build->root, path, target, sizeof(target) - 1) < 0)
        return error_errno(error, "cannot read %s/%s", build->folder, path);

    tar_append_header(&header, path, status, target);
    if (transfer_send(build->transfer, header.data, header.size, error) < 0)
        return -1;
    if (!S_ISREG(status->st_mode))
        return 0;

    cleanup_fd int fd = openat(build->root, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot read %s/%s, which " IGNORE_FILE " could leave out",
                           build->folder, path);

    int64_t sent = transfer_send_file(build->transfer, fd, (uint64_t)status->st_size, error);
    if (sent < 0)
        return -1;
    if (sent < status->st_size && !build->transfer->has_ended)
        return error_set(error, ERROR_ABORTED, "%s/%s shrank while it was being sent",
                         build->folder, path);
    return transfer_send(build->transfer, zeros, tar_padding((uint64_t)sent), error);
}

/* Sends what is in one folder, and adds the folders among that to `folders`. */
static int
send_folder(const struct build *build, const char *folder, struct strings *folders,
            struct error *error)
{
    struct arena *lasting = &build->transfer->context->arena;
    cleanup_arena struct arena arena = { 0 };
    bool is_top = text_equal(folder, ".");
    struct strings names = { 0 };

    if (file_list(build->root, folder, &arena, &names, error) < 0)
        return !is_top && ignore_excludes(&build->ignore, folder) ? 0 : -1;

    for (size_t i = 0; i < names.count; i++) {
        const char *path =
            is_top ? names.items[i] : arena_printf(&arena, "%s/%s", folder, names.items[i]);

        /* The builder needs the Dockerfile, whatever the list says and wherever it links to. */
        bool is_dockerfile = text_equal(path, build->dockerfile);
        bool is_wanted = is_dockerfile || !ignore_excludes(&build->ignore, path);
        struct stat status;

        if (!is_wanted && !ignore_may_spare_below(&build->ignore, path))
            continue;
        if (fstatat(build->root, path, &status, is_dockerfile ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
            return error_errno(error, "cannot examine %s/%s", build->folder, path);

        if (S_ISDIR(status.st_mode))
            strings_add(folders, lasting, arena_strdup(lasting, path));
        else if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
            continue;

        if (is_wanted && send_entry(build, path, &status, error) < 0)
            return -1;
    }
    return 0;
}

static int
send_context(const struct build *build, struct error *error)
{
    struct strings folders = { 0 };

    strings_add(&folders, &build->transfer->context->arena, ".");
    for (size_t i = 0; i < folders.count; i++) {
        if (send_folder(build, folders.items[i], &folders, error) < 0)
            return -1;
    }
    return transfer_send(build->transfer, zeros, sizeof(zeros), error);
}

/* The same for each build of one Dockerfile, so that names do not pile up in the engine. */
static const char *
make_name(const struct build *build, struct arena *arena)
{
    char host[HOST_NAME_MAX + 1] = "", tag[2 * TAG_BYTES + 1];
    uint8_t digest[SHA256_DIGEST_LENGTH];

    (void)gethostname(host, sizeof(host) - 1);

    const char *place = arena_printf(arena, "%s:%s/%s", host, build->folder, build->dockerfile);
    text_hex(tag, SHA256((const uint8_t *)place, strlen(place), digest), TAG_BYTES);
    return arena_printf(arena, "localhost/sandbox-from:%s", tag);
}

const char *
build_image(struct context *context, const char *path, const char *name, struct error *error)
{
    cleanup_transfer struct transfer transfer = { 0 };
    struct build build = { .transfer = &transfer };
    ImageUpload request = IMAGE_UPLOAD__INIT;
    struct arena *arena = &context->arena;

    if (locate(&build, arena, path, error) < 0 || read_ignore(&build, arena, error) < 0)
        return NULL;

    cleanup_fd int root = build.root = open(build.folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        error_errno(error, "cannot open %s", build.folder);
        return NULL;
    }

    request.driver = transfer_driver(context);
    request.name = name != NULL ? name : make_name(&build, arena);
    request.dockerfile = build.dockerfile;
    if (transfer_start(&transfer, context, IMAGES(BuildImage, image_event), &request, error) < 0 ||
        send_context(&build, error) < 0 || transfer_finish(&transfer, error) < 0)
        return NULL;
    return request.name;
}

static const char *
in_registry(struct arena *arena, const char *image)
{
    const char *registry = getenv("OPENSHELL_COMMUNITY_REGISTRY");

    if (text_empty(registry) || text_empty(image) || strpbrk(image, "/:.") != NULL)
        return image;
    return arena_printf(arena, "%s%s%s:latest", registry, text_ends_with(registry, "/") ? "" : "/",
                        image);
}

const char *
build_if_path(struct context *context, const char *from, struct error *error)
{
    /* No image's name starts so. A folder that only shares an image's name has no Dockerfile. */
    bool is_path = strspn(from, "./~") > 0 || find_dockerfile(&context->arena, from) != NULL;

    return is_path ? build_image(context, from, NULL, error) : in_registry(&context->arena, from);
}
