#include "gateway/audit/roll.h"

#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/store/store.h"

#define INTERVAL_MS 4000

struct roll {
    struct arena arena;
    struct strings gateways; /* none if it has not been called, for we are on it ourselves */
};

static struct roll older, newer;
static struct timer *timer;
static void (*tell)(void);

static void
roll_called(UNUSED void *context, struct strings gateways, const struct error *error)
{
    arena_free(&older.arena);
    older = newer;
    newer = (struct roll){ 0 };
    timer_start(timer, INTERVAL_MS);
    if (error != NULL)
        return;

    for (size_t i = 0; i < gateways.count; i++)
        strings_add(&newer.gateways, &newer.arena, arena_strdup(&newer.arena, gateways.items[i]));
    tell();
}

static void
call_roll(UNUSED void *context)
{
    store_call_roll(roll_called, NULL);
}

void
roll_open(void (*called)(void))
{
    if (store_is_shared()) {
        tell = called;
        timer = timer_new(call_roll, NULL);
        call_roll(NULL);
    }
}

static bool
lacks(const struct roll *roll, const char *gateway)
{
    return roll->gateways.count > 0 && !strings_contain(&roll->gateways, gateway);
}

bool
roll_lacks(const char *gateway)
{
    return lacks(&older, gateway) && lacks(&newer, gateway);
}
