#include "drivers/engine/engine.h"

#include "drivers/engine/events.h"
#include "drivers/engine/share.h"

struct driver *
engine_open(const struct driver_type *type, const struct engine_kind *kind,
            const struct driver_settings *settings, struct error *error)
{
    if (share_install(settings, error) < 0)
        return NULL;

    cleanup_free struct engine *engine = xmalloc(sizeof(*engine));
    *engine = (struct engine){
        .driver = { .type = type, .settings = settings },
        .kind = kind,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };

    engine->watch = events_watch(engine, error);
    return engine->watch != NULL ? &take_pointer(&engine)->driver : NULL;
}

void
engine_close(struct driver *driver)
{
    struct engine *engine = engine_of(driver);

    events_stop(engine->watch);
    free(engine);
}
