#include "gateway/api/provider_change.h"

#include "base/text.h"
#include "gateway/egress/egress.h"
#include "gateway/provider/route.h"

static STAILQ_HEAD(, change) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static const struct change *storing;

static void take_turns(void);

static void
bound(void *context, const struct error *error)
{
    struct change *change = context;

    if (error != NULL && change->error.code == ERROR_NONE) {
        change->error = *error;
        error_wrap(&change->error, "the change is saved, but a sandbox's proxy did not take it");
    }
    if (--change->unbound > 0)
        return;

    if (change->error.code != ERROR_NONE)
        rpc_fail(change->call, &change->error);
    else
        rpc_reply(change->call, change->reply);
}

void
change_bind(struct change *change, struct sandbox *sandbox)
{
    change->unbound++;
    egress_refresh(sandbox, bound, change);
}

void
change_bind_workspace(struct change *change, const char *workspace)
{
    for (struct sandbox *sandbox = NULL; (sandbox = sandbox_next(sandbox));) {
        if (text_equal(sandbox->workspace, workspace))
            change_bind(change, sandbox);
    }
}

static void
stored(void *context, const struct error *error)
{
    struct change *change = context;

    if (error == NULL) {
        change->unbound = 1;
        change->steps->apply(change);
        bound(change, NULL);
    } else {
        if (change->steps->abandon != NULL)
            change->steps->abandon(change);
        rpc_fail(change->call, error);
    }

    storing = NULL;
    take_turns();
}

static void
take_turns(void)
{
    while (storing == NULL && !STAILQ_EMPTY(&waiting)) {
        struct change *change = STAILQ_FIRST(&waiting);
        struct error error;

        STAILQ_REMOVE_HEAD(&waiting, entry);
        if (change->steps->plan(change, &error) < 0) {
            rpc_fail(change->call, &error);
        } else if (change->write.row.kind == NULL) {
            rpc_reply(change->call, change->reply);
        } else {
            storing = change;
            store_write(&change->write, 1, STORE_SURVIVES_POWER_CUT, stored, change);
        }
    }
}

void
change_begin(struct rpc_call *call, const void *request, const struct change_steps *steps)
{
    struct arena *arena = rpc_arena(call);
    struct change *change = arena_new(arena, struct change);

    arena->secret = true;
    *change = (struct change){ .call = call, .arena = arena, .request = request, .steps = steps };
    STAILQ_INSERT_TAIL(&waiting, change, entry);
    take_turns();
}

int
change_check_vacant(const char *workspace, struct error *error)
{
    if (storing != NULL && text_equal(storing->write.row.workspace, workspace))
        return error_set(error, ERROR_ABORTED, "workspace \"%s\" is being changed; try again",
                         workspace);

    for (const struct provider *provider = NULL; (provider = provider_next(provider));) {
        if (text_equal(provider->workspace, workspace))
            return error_set(
                error, ERROR_FAILED_PRECONDITION,
                "workspace \"%s\" still has providers, such as \"%s\"; delete them first",
                workspace, provider->name);
    }
    return 0;
}
