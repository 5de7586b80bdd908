#include "gateway/egress/egress.h"

#include "gateway/loop.h"

struct refresh {
    egress_refreshed *done;
    void *context;
};

static void
finish_refresh(void *context)
{
    cleanup_free struct refresh *refresh = context;

    refresh->done(refresh->context, NULL);
}

void
egress_refresh(UNUSED struct sandbox *sandbox, egress_refreshed *done, void *context)
{
    if (done == NULL)
        return;

    struct refresh *refresh = xmalloc(sizeof(*refresh));
    *refresh = (struct refresh){ done, context };
    loop_post(finish_refresh, refresh);
}
