#include "drivers/engine/links.h"

#include "base/base64.h"
#include "drivers/libarchive.h"

#define GO_MODE_SYMLINK (1 << 27)

int
links_exist(struct engine_client *client, const char *container, const char *path,
            struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };
    int result = api_call(client, "HEAD", api_archive_path(client, container, path), NULL, error);

    if (result < 0 && error->code != ERROR_NOT_FOUND)
        return -1;

    /* Podman answers 404 for a link that leads nowhere, but still gives its status. */
    const char *digits =
        http_header(&client->response, &client->job->arena, "X-Docker-Container-Path-Stat");
    if (result < 0 && digits == NULL)
        return 0;

    json_auto_t *status = digits != NULL && base64_decode(&text, digits)
                              ? json_loads(buffer_text(&text), 0, NULL)
                              : NULL;
    if (!json_is_integer(json_at(status, "mode")))
        return error_set(error, ERROR_FAILED_PRECONDITION, "the engine does not say what is there");
    return (json_integer_value(json_at(status, "mode")) & GO_MODE_SYMLINK) != 0;
}

/* The status tells only where a link ends, and not what it goes through. */
const char *
links_read(struct engine_client *client, const char *container, const char *path,
           struct error *error)
{
    const struct buffer *body = &client->response.body;
    struct archive_entry *entry;
    const char *target = NULL;

    if (libarchive_load(error) < 0 ||
        api_call(client, "GET", api_archive_path(client, container, path), NULL, error) < 0)
        return NULL;

    struct archive *tar = must_allocate(libarchive.read_new());
    libarchive.read_support_format_tar(tar);
    if (libarchive.read_open_memory(tar, body->data, body->size) == ARCHIVE_OK &&
        libarchive.read_next_header(tar, &entry) >= ARCHIVE_WARN && entry != NULL &&
        libarchive.entry_symlink(entry) != NULL)
        target = arena_strdup(&client->job->arena, libarchive.entry_symlink(entry));
    else
        error_set(error, ERROR_FAILED_PRECONDITION, "the engine does not say where a link leads");

    libarchive.read_free(tar);
    return target;
}
