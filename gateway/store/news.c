#include "gateway/store/news.h"

#include "base/log.h"
#include "base/table.h"
#include "gateway/loop.h"

struct bulletin {
    struct arena arena;
    struct database_news news;
    struct error error; /* its code is ERROR_NONE if the database was reached */
};

struct follower {
    store_follower *follow;
    void *context;
};

/* On the loop. */
static struct table followers; /* by kind */
static uint64_t seen;
static bool is_away;
static struct buffer afterthoughts; /* of loop_callback pointers */

static void
think_again(UNUSED void *context)
{
    cleanup_buffer struct buffer due = afterthoughts;

    afterthoughts = (struct buffer){ 0 };
    for (size_t i = 0; i < due.size / sizeof(loop_callback *); i++)
        ((loop_callback **)due.data)[i](NULL);
}

void
store_after_news(loop_callback *callback)
{
    for (size_t i = 0; i < afterthoughts.size / sizeof(callback); i++) {
        if (((loop_callback **)afterthoughts.data)[i] == callback)
            return;
    }
    buffer_append(&afterthoughts, &callback, sizeof(callback));

    /* In case this is no bulletin's doing. */
    loop_post(think_again, NULL);
}

static void
deliver(void *context)
{
    cleanup_free struct bulletin *bulletin = context;
    bool was_away = is_away;

    is_away = bulletin->error.code != ERROR_NONE;
    if (is_away && !was_away)
        log_warn("%s; calls fail until it is back", bulletin->error.message);
    else if (was_away && !is_away)
        log_notice("the database is back");

    for (size_t i = 0; !is_away && i < bulletin->news.count; i++) {
        const struct store_change *change = &bulletin->news.changes[i];
        const struct follower *follower = table_get(&followers, change->row.kind);

        if (follower != NULL)
            follower->follow(follower->context, change);
    }
    if (!is_away)
        seen = bulletin->news.tick;
    think_again(NULL);
    arena_free(&bulletin->arena);
}

int
news_begin(struct database *database, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct database_news news = { 0 };

    if (database->type->catch_up != NULL &&
        database->type->catch_up(database, &arena, &news, error) < 0)
        return -1;
    seen = news.tick;
    return 0;
}

int
news_fetch(struct database *database, struct error *error)
{
    struct bulletin *bulletin = xcalloc(1, sizeof(*bulletin));
    int result = database->type->catch_up(database, &bulletin->arena, &bulletin->news, error);

    if (result < 0)
        bulletin->error = *error;
    loop_post(deliver, bulletin);
    return result;
}

uint64_t
news_seen(void)
{
    return seen;
}

void
store_follow(const char *kind, store_follower *follow, void *context)
{
    struct follower *follower = xmalloc(sizeof(*follower));

    *follower = (struct follower){ follow, context };
    free(table_put(&followers, kind, follower));
}

bool
store_is_available(void)
{
    return !is_away;
}
