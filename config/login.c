#include "config/login.h"

#include <jansson.h>
#include <strings.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE MIB

#define TOKEN_FILE "oidc_token.json"
#define PROMPT_FILE "oidc_login_prompt_required"

static const char *
path_of(struct arena *arena, const char *gateway, const char *file, struct error *error)
{
    const char *folder = registry_folder(arena, gateway, error);

    return folder == NULL ? NULL : arena_printf(arena, "%s/%s", folder, file);
}

static const char *
text_at(const json_t *document, const char *key, struct arena *arena)
{
    const char *text = json_string_value(json_object_get(document, key));

    return text_empty(text) ? NULL : arena_strdup(arena, text);
}

static bool
fits_a_header(const char *token)
{
    for (const char *at = token; *at != '\0'; at++) {
        if (*at <= ' ' || *at > '~')
            return false;
    }
    return true;
}

int
login_read(const char *gateway, struct login *login, struct arena *arena, struct error *error)
{
    const char *path = path_of(arena, gateway, TOKEN_FILE, error);
    const char *text = path ? file_read_text(AT_FDCWD, path, MAX_FILE_SIZE, arena, error) : NULL;

    if (text == NULL && error->number != ENOENT)
        return -1;
    if (text == NULL)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "you are not logged in to gateway '%s'; run `openshell gateway login %s`",
                         gateway, gateway);

    json_auto_t *document = json_loads(text_unmarked(text), 0, NULL);
    const struct login found = {
        .access_token = text_at(document, "access_token", arena),
        .refresh_token = text_at(document, "refresh_token", arena),
        .expires_at = json_integer_value(json_object_get(document, "expires_at")),
        .issuer = text_at(document, "issuer", arena),
        .client_id = text_at(document, "client_id", arena),
    };
    if (found.access_token == NULL || !fits_a_header(found.access_token))
        return error_set(
            error, ERROR_UNAUTHENTICATED,
            "%s has no access_token that can be used; run `openshell gateway login %s`", path,
            gateway);
    *login = found;
    return 0;
}

int
login_write(const char *gateway, const struct login *login, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *path = path_of(&arena, gateway, TOKEN_FILE, error);
    json_auto_t *document =
        json_pack("{s:s, s:s*, s:o*, s:s, s:s}", "access_token", login->access_token,
                  "refresh_token", login->refresh_token, "expires_at",
                  login->expires_at == 0 ? NULL : json_integer(login->expires_at), "issuer",
                  login->issuer, "client_id", login->client_id);
    cleanup_free char *text = must_allocate(json_dumps(document, JSON_INDENT(2)));

    if (path == NULL || file_replace(path, text, strlen(text), 0600, error) < 0)
        return -1;
    return file_remove_tree(AT_FDCWD, path_of(&arena, gateway, PROMPT_FILE, error), error);
}

int
login_forget(const char *gateway, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    /* Or a renewal that is under way would bring the login back. */
    cleanup_fd int lock = login_lock(gateway, error);

    if (lock < 0 ||
        file_remove_tree(AT_FDCWD, path_of(&arena, gateway, TOKEN_FILE, error), error) < 0)
        return -1;
    return file_replace(path_of(&arena, gateway, PROMPT_FILE, error), "1\n", 2, 0600, error);
}

bool
login_was_forgotten(const char *gateway)
{
    cleanup_arena struct arena arena = { 0 };
    struct error ignored;
    const char *path = path_of(&arena, gateway, PROMPT_FILE, &ignored);

    return path != NULL && access(path, F_OK) == 0;
}

bool
login_ends_within(const struct login *login, int64_t seconds)
{
    return login->expires_at != 0 && clock_wall_ms() / 1000 + seconds >= login->expires_at;
}

int
login_lock(const char *gateway, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = registry_folder(&arena, gateway, error);

    if (folder == NULL)
        return -1;

    cleanup_fd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", folder);

    /* NFS cannot lock a folder, and it is better to race there than to stop. */
    (void)TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return take_fd(&fd);
}

bool
login_is_headless(void)
{
    const char *value = getenv("OPENSHELL_NO_BROWSER");

    return value != NULL && (text_equal(value, "1") || strcasecmp(value, "true") == 0);
}
