#include "gateway/store/database.h"

#include "base/text.h"
#include "gateway/store/migrations.h"

bool
store_url_is_shared(const char *url)
{
    return text_after(url, "postgres://") != NULL || text_after(url, "postgresql://") != NULL;
}

char *
store_path(const char *url, struct arena *arena, struct error *error)
{
    const char *path = text_after(url, "sqlite://");

    if (path == NULL)
        path = text_after(url, "sqlite:");

    /* What follows the scheme of a URL that we do not know may hold a password. */
    if (text_empty(path)) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "the database URL \"%.*s...\" is not sqlite:PATH, sqlite::memory: or "
                  "postgres://USER@HOST/NAME",
                  (int)strcspn(url, ":= "), url);
        return NULL;
    }

    /* OpenShell's URLs end with ?mode=rwc, which is what we do anyway. */
    return arena_copy(arena, path, strlen(path) - (text_ends_with(path, "?mode=rwc") ? 9 : 0));
}

struct database *
database_open(const char *place, const char *gateway, struct error *error)
{
    return store_url_is_shared(place) ? postgres_open(place, gateway, error)
                                      : sqlite_open(place, error);
}

int
database_check_untouched(const struct store_change *change, struct error *error)
{
    const struct store_row *row = &change->row;

    if (change->action == STORE_INSERT)
        return error_set(error, ERROR_ALREADY_EXISTS, "%s \"%s\" already exists", row->kind,
                         row->name);
    if (change->action == STORE_UPDATE)
        return error_set(error, ERROR_ABORTED, "%s \"%s\" was changed meanwhile; try again",
                         row->kind, row->name);
    return 0;
}

int
database_newest_schema(int version, struct error *error)
{
    int newest = 0;

    while (store_migrations[newest] != NULL)
        newest++;
    if (version > newest)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "a newer release wrote it (schema %d; this one knows %d): upgrade Nacre",
                         version, newest);
    return newest;
}
