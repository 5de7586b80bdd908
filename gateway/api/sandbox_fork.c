/* ForkSandbox: a snapshot with no name, and then a create request in the caller's own right. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/sandbox_create.h"
#include "gateway/lifecycle/taking.h"
#include "gateway/sandbox/metadata.h"
#include "proto/annotations.h"
#include "proto/map.h"
#include "proto/messages.h"

struct fork {
    struct rpc_call *call;
    CreateSandboxRequest request;
    SnapshotRecord *origin;
    struct taking *taking;
};

/* The rest of ours are about the first start, or have become terms, which come with the origin. */
static bool
is_inherited(const char *annotation)
{
    return text_after(annotation, "nacre/") == NULL || text_equal(annotation, ANNOTATION_MOUNTS);
}

static void
imitate(CreateSandboxRequest *request, const struct sandbox *source, struct arena *arena)
{
    const ObjectMeta *metadata = wire_copy(source->record->metadata, arena);

    request->workspace_scope = wire_new(arena, &workspace_selector__descriptor);
    request->workspace_scope->selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    request->workspace_scope->workspace = arena_strdup(arena, source->workspace);

    /* The policy that is in force by now comes with the origin too. */
    request->spec = wire_copy(source->record->spec, arena);
    request->spec->policy = NULL;
    request->spec->n_command = 0;
    request->spec->tty = false;

    for (size_t i = 0; i < metadata->n_labels; i++)
        MAP_PUT(arena, request, labels, metadata->labels[i]->key, metadata->labels[i]->value);
    for (size_t i = 0; i < metadata->n_annotations; i++) {
        if (is_inherited(metadata->annotations[i]->key))
            MAP_PUT(arena, request, annotations, metadata->annotations[i]->key,
                    metadata->annotations[i]->value);
    }
}

static int
amend(CreateSandboxRequest *request, const ForkSandboxRequest *wishes, struct arena *arena,
      struct error *error)
{
    if (MAX(wishes->n_labels, wishes->n_annotations) > METADATA_MAX_ENTRIES)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "over the limit of %d labels or annotations", METADATA_MAX_ENTRIES);
    if (MAP_GET(wishes, annotations, ANNOTATION_FROM_SNAPSHOT) != NULL)
        return error_invalid(error, "annotations", "a fork cannot also have %s",
                             ANNOTATION_FROM_SNAPSHOT);

    request->name = wishes->name;
    for (size_t i = 0; i < wishes->n_labels; i++)
        MAP_PUT(arena, request, labels, wishes->labels[i]->key, wishes->labels[i]->value);
    for (size_t i = 0; i < wishes->n_annotations; i++)
        MAP_PUT(arena, request, annotations, wishes->annotations[i]->key,
                wishes->annotations[i]->value);
    return 0;
}

static void
copied(void *context, const struct error *failure)
{
    struct fork *fork = context;

    fork->taking = NULL;
    if (failure == NULL) {
        create_and_reply(fork->call, &fork->request, fork->origin);
        return;
    }

    struct error error = *failure;
    error_wrap(&error, "cannot fork sandbox \"%s\"", fork->origin->sandbox);
    rpc_fail(fork->call, &error);
}

static void
cancelled(void *context)
{
    const struct fork *fork = context;

    if (fork->taking != NULL)
        taking_cancel(fork->taking);
}

static int
begin(struct fork *fork, const ForkSandboxRequest *wishes, struct error *error)
{
    struct arena *arena = rpc_arena(fork->call);
    struct sandbox *source =
        scope_sandbox(fork->call, wishes->workspace_scope, wishes->sandbox, error);

    if (source == NULL || (fork->origin = taking_describe(source, arena, error)) == NULL)
        return -1;

    imitate(&fork->request, source, arena);
    if (amend(&fork->request, wishes, arena, error) < 0 ||
        create_check(fork->call, &fork->request, fork->origin, error) < 0)
        return -1;

    const struct driver_snapshot snapshot = { .id = fork->origin->id };
    fork->taking = taking_begin(source, &snapshot, copied, fork, error);
    return fork->taking == NULL ? -1 : 0;
}

void
api_fork_sandbox(struct rpc_call *call, const void *message)
{
    static const struct rpc_events events = { .cancelled = cancelled };
    struct fork *fork = arena_new(rpc_arena(call), struct fork);
    struct error error;

    *fork = (struct fork){ .call = call, .request = CREATE_SANDBOX_REQUEST__INIT };
    if (begin(fork, message, &error) < 0)
        rpc_fail(call, &error);
    else
        rpc_attend(call, &events, fork);
}
