#include "gateway/rotation/provider_change.h"

#include "base/text.h"
#include "gateway/egress/egress.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/route.h"

static STAILQ_HEAD(, change) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static const struct change *storing;

static void take_turns(void);

static void
finish(struct change *change, const struct error *error)
{
    if (change->call == NULL)
        change->steps->finish(change, error);
    else if (error != NULL)
        rpc_fail(change->call, error);
    else
        rpc_reply(change->call, change->reply);
}

void
change_conclude(struct change *change)
{
    if (--change->unbound == 0)
        finish(change, change->error.code != ERROR_NONE ? &change->error : NULL);
}

static void
bound(void *context, const struct error *error)
{
    struct change *change = context;

    if (error != NULL && change->error.code == ERROR_NONE) {
        change->error = *error;
        error_wrap(&change->error, "the change is saved, but a sandbox's proxy did not take it");
    }
    change_conclude(change);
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

void
change_bind_users(struct change *change)
{
    const struct store_row *row = &change->write.row;
    const RouteRecord *route = route_find(row->workspace, ROUTE_LOCAL);

    if (route != NULL && text_equal(route->provider, row->name)) {
        change_bind_workspace(change, row->workspace);
        return;
    }
    for (struct sandbox *sandbox = NULL;
         (sandbox = grant_next_holder(sandbox, row->workspace, row->name));)
        change_bind(change, sandbox);
}

void
change_put(struct change *change, struct provider *provider)
{
    change->subject = provider;
    change->write = (struct store_change){ STORE_PUT, provider_row(provider, change->arena) };
}

int
change_put_refresh(struct change *change, const Provider *draft, const char *key,
                   const RefreshState *state, struct error *error)
{
    const struct provider *old = provider_find(draft->metadata->workspace, draft->metadata->name);
    struct provider *provider = provider_seal(draft, old->owner, error);

    if (provider == NULL)
        return -1;
    provider_set_refresh(provider, key, state);
    change_put(change, provider);
    return 0;
}

void
change_install(struct change *change)
{
    provider_install(change->subject);
    change_bind_users(change);
}

void
change_discard(struct change *change)
{
    provider_discard(change->subject);
}

static void
stored(void *context, const struct error *error)
{
    struct change *change = context;

    if (error == NULL) {
        change->is_stored = true;
        change->unbound = 1;
        change->steps->apply(change);
        change_conclude(change);
    } else {
        if (change->steps->abandon != NULL)
            change->steps->abandon(change);
        finish(change, error);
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
            finish(change, &error);
        } else if (change->write.row.kind == NULL) {
            finish(change, NULL);
        } else {
            storing = change;
            store_write(&change->write, 1, STORE_SURVIVES_POWER_CUT, stored, change);
        }
    }
}

void
change_queue(struct change *change, const struct change_steps *steps)
{
    change->steps = steps;
    STAILQ_INSERT_TAIL(&waiting, change, entry);
    take_turns();
}

void
change_begin(struct rpc_call *call, const void *request, const struct change_steps *steps)
{
    struct arena *arena = rpc_arena(call);
    struct change *change = arena_new(arena, struct change);

    arena->secret = true;
    *change = (struct change){ .call = call, .arena = arena, .request = request };
    change_queue(change, steps);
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
