#include "drivers/docker/archives.h"

#include <fcntl.h>
#include <libgen.h>

#include "base/path.h"
#include "base/text.h"
#include "drivers/docker/volumes.h"
#include "drivers/image/digest.h"

/* `file` is the volume's tar. */
typedef int archive_mover(struct engine_client *, const char *container, const char *volume,
                          const char *file, struct error *);

static int
save(struct engine_client *client, const char *container, const char *volume, const char *file,
     struct error *error)
{
    cleanup_fd int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const struct api_stream stream = {
        .path = api_archive_path(client, container, volume),
        .answer_fd = &fd,
    };

    if (fd < 0)
        return error_errno(error, "cannot make %s", file);
    if (api_stream(client, &stream, error) < 0)
        return -1;
    return fsync(fd) < 0 ? error_errno(error, "cannot write %s", file) : 0;
}

/* There is no tar if a shared folder had taken the volume's place. */
static int
restore(struct engine_client *client, const char *container, const char *volume, const char *file,
        struct error *error)
{
    struct arena *arena = &client->job->arena;
    cleanup_fd int fd = open(file, O_RDONLY | O_CLOEXEC);
    const struct api_stream stream = {
        .method = "PUT",
        .path = api_archive_path(client, container, dirname(arena_strdup(arena, volume))),
        .body_fd = &fd,
    };

    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(error, "cannot open %s", file);
    return api_stream(client, &stream, error);
}

static const char *
file_of(struct arena *arena, const char *folder, const char *volume)
{
    cleanup_digest struct digest digest = digest_start(NULL);
    char text[DIGEST_TEXT_SIZE];

    digest_add(&digest, volume, strlen(volume));
    digest_finish(&digest, text);
    return arena_printf(arena, "%s/%s.tar", folder, strchr(text, ':') + 1);
}

/* Docker would read the host's files into the tar, or write the tar's over them. */
static int
check_unshared(const struct driver_sandbox *sandbox, const char *volume, struct error *error)
{
    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        const char *destination = sandbox->mounts.items[i].destination;

        if (path_is_within(destination, volume))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "the shared folder %s is inside it; share that somewhere else",
                             destination);
    }
    return 0;
}

static int
move_each(struct engine_client *client, const char *container, const struct driver_sandbox *sandbox,
          const char *folder, archive_mover *move, struct error *error)
{
    struct arena *arena = &client->job->arena;
    struct strings volumes = { 0 };

    if (volumes_find(client, container, &volumes, error) < 0)
        return -1;

    for (size_t i = 0; i < volumes.count; i++) {
        const char *volume = volumes.items[i];

        if (check_unshared(sandbox, volume, error) < 0 ||
            move(client, container, volume, file_of(arena, folder, volume), error) < 0)
            return error_wrap(error, "cannot copy the image's VOLUME %.200s",
                              text_escaped(arena, volume));
    }
    return 0;
}

int
archives_save(struct engine_client *client, const char *container_path,
              const struct driver_sandbox *sandbox, const char *folder, struct error *error)
{
    return move_each(client, container_path, sandbox, folder, save, error);
}

int
archives_restore(struct engine_client *client, const char *container_path,
                 const struct driver_sandbox *sandbox, const char *folder, struct error *error)
{
    return move_each(client, container_path, sandbox, folder, restore, error);
}
