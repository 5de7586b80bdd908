#include <inttypes.h>

#include "base/text.h"
#include "gateway/store/postgres.h"

/* Each reads the clock and the rows in one statement, and so as of one moment. */
#define FROM_CLOCK "SELECT " COLUMNS ", clock.tick FROM clock LEFT JOIN "
#define FOLLOWED "kind = ANY (string_to_array($1, ','))"

#define ALL_ROWS FROM_CLOCK "objects ON " FOLLOWED

/* A row that has gone has no version. */
#define CHANGED_ROWS                                                              \
    FROM_CLOCK "(SELECT kind, workspace, name, max(tick) AS last FROM changes"    \
               " WHERE " FOLLOWED " AND tick > $2::text::bigint AND writer <> $3" \
               " GROUP BY 1, 2, 3) AS changed ON true"                            \
               " LEFT JOIN objects USING (kind, workspace, name) ORDER BY last"

#define TICK_COLUMN 6

/* No kind or workspace holds a slash. */
static char *
key_of(const struct store_row *row)
{
    return xasprintf("%s/%s/%s", row->kind, row->workspace, row->name);
}

static struct store_change
deletion_of(const char *key, struct arena *arena)
{
    char *rest = arena_strdup(arena, key);
    struct store_change change = { .action = STORE_DELETE };

    change.row.kind = strsep(&rest, "/");
    change.row.workspace = strsep(&rest, "/");
    change.row.name = rest;
    return change;
}

void
postgres_note(struct postgres *postgres, const struct store_row *row, bool exists)
{
    if (!strings_contain(&postgres->kinds, row->kind))
        return;

    cleanup_free char *key = key_of(row);
    if (exists)
        free(table_put(&postgres->known, key, xstrdup(key)));
    else
        free(table_remove(&postgres->known, key));
}

int
postgres_read_tick(struct postgres *postgres, uint64_t *tick, struct error *error)
{
    cleanup_result PGresult *result =
        sql_query(&postgres->session, "SELECT tick FROM clock", NULL, 0, error);

    if (result == NULL)
        return -1;
    *tick = sql_number(result, 0, 0);
    return 0;
}

/* Deletions come first, for the rows of `before` that are no longer known. */
static void
add_deletions(struct postgres *postgres, const struct table *before, struct arena *arena,
              struct database_news *news)
{
    cleanup_free void **keys = table_values(before);
    struct store_change *changes =
        arena_alloc(arena, before->count + news->count, sizeof(*changes));
    size_t count = 0;

    for (size_t i = 0; i < before->count; i++) {
        if (table_get(&postgres->known, keys[i]) == NULL)
            changes[count++] = deletion_of(keys[i], arena);
    }
    memcpy(changes + count, news->changes, news->count * sizeof(*changes));
    news->changes = changes;
    news->count += count;
}

static void
take_rows(struct postgres *postgres, const PGresult *result, struct arena *arena,
          struct database_news *news)
{
    news->changes = arena_alloc(arena, (size_t)libpq.ntuples(result), sizeof(*news->changes));
    news->tick = postgres->tick = sql_number(result, 0, TICK_COLUMN);

    for (int i = 0; i < libpq.ntuples(result) && !libpq.getisnull(result, i, 0); i++) {
        struct store_row row = postgres_read_row(result, i, arena);
        bool exists = row.version != 0;

        news->changes[news->count++] =
            (struct store_change){ exists ? STORE_PUT : STORE_DELETE, row };
        postgres_note(postgres, &row, exists);
    }
}

int
postgres_read_news(struct postgres *postgres, struct arena *arena, struct database_news *news,
                   struct error *error)
{
    uint64_t tick;

    *news = (struct database_news){ .tick = postgres->tick };
    if (postgres_read_tick(postgres, &tick, error) < 0)
        return -1;
    if (tick == postgres->tick && !postgres->has_gap)
        return 0;

    /* Half, since others go on trimming the changes meanwhile. */
    bool all = postgres->has_gap || tick - postgres->tick > KEPT_TICKS / 2;
    const struct slice parameters[] = {
        sql_text(text_join(arena, postgres->kinds.items, postgres->kinds.count, ",")),
        sql_text(arena_printf(arena, "%" PRIu64, postgres->tick)),
        sql_text(postgres->writer),
    };
    cleanup_result PGresult *result = sql_query(&postgres->session, all ? ALL_ROWS : CHANGED_ROWS,
                                                parameters, all ? 1 : COUNT(parameters), error);
    if (result == NULL)
        return -1;
    if (!all) {
        take_rows(postgres, result, arena, news);
        return 0;
    }

    struct table before = postgres->known;
    postgres->known = (struct table){ 0 };
    postgres->has_gap = false;
    take_rows(postgres, result, arena, news);
    add_deletions(postgres, &before, arena, news);
    table_free(&before, free);
    return 0;
}
