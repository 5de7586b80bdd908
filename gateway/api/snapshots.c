/* Create, list and delete snapshots. */
#include "base/text.h"
#include "gateway/access/allowance.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/page.h"
#include "gateway/lifecycle/taking.h"
#include "gateway/sandbox/metadata.h"
#include "gateway/snapshot/catalogue.h"
#include "gateway/snapshot/sweep.h"
#include "proto/annotations.h"
#include "proto/messages.h"
#include "proto/time.h"

/* A call that makes or deletes one. It is in the call's arena. */
struct errand {
    struct rpc_call *call;
    SnapshotRecord *record;
    struct driver *driver;
    struct taking *taking;
    bool has_made_room;
};

static Snapshot *
describe(const SnapshotRecord *record, struct arena *arena)
{
    Snapshot *snapshot = wire_new(arena, &snapshot__descriptor);

    snapshot->id = record->id;
    snapshot->name = record->name;
    snapshot->workspace = record->workspace;
    snapshot->owner = record->owner;
    snapshot->created_time = timestamp_from_ms(arena, record->created_ms);
    snapshot->sandbox = record->sandbox;
    snapshot->driver = record->driver;
    snapshot->image = record->image;
    return snapshot;
}

static int
check_room(const struct errand *errand, struct error *error)
{
    const SnapshotRecord *record = errand->record;

    return catalogue_check_room(record->workspace, record->name, record->owner,
                                allowance_quota(rpc_caller(errand->call)), error);
}

static void
refuse_creation(const struct errand *errand, struct error error)
{
    error_wrap(&error, "cannot take a snapshot of sandbox \"%s\"", errand->record->sandbox);
    rpc_fail(errand->call, &error);
}

static void
added(void *context, const struct error *error)
{
    const struct errand *errand = context;

    if (error == NULL) {
        rpc_reply(errand->call, describe(errand->record, rpc_arena(errand->call)));
        return;
    }
    sweep_snapshot(errand->driver, errand->record->id, NULL, NULL);
    refuse_creation(errand, *error);
}

static void
copied(void *context, const struct error *failure)
{
    struct errand *errand = context;
    struct error error;

    errand->taking = NULL;
    if (failure != NULL)
        refuse_creation(errand, *failure);
    else if (check_room(errand, &error) < 0)
        rpc_fail(errand->call, &error);
    else
        catalogue_add(errand->record, added, errand);
}

static void
cancelled(void *context)
{
    const struct errand *errand = context;

    if (errand->taking != NULL)
        taking_cancel(errand->taking);
}

static int
begin_creation(struct errand *errand, const CreateSnapshotRequest *request, struct error *error)
{
    struct rpc_call *call = errand->call;
    struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, error);

    if (sandbox == NULL || metadata_check_name("name", request->name, error) < 0 ||
        (errand->record = taking_describe(sandbox, rpc_arena(call), error)) == NULL)
        return -1;

    errand->driver = sandbox->driver;
    errand->record->name = request->name;
    errand->record->owner = rpc_caller(call)->name;
    if (check_room(errand, error) < 0)
        return -1;

    const struct driver_snapshot snapshot = { .id = errand->record->id, .is_lasting = true };
    errand->taking = taking_begin(sandbox, &snapshot, copied, errand, error);
    return errand->taking == NULL ? -1 : 0;
}

void
api_create_snapshot(struct rpc_call *call, const void *message)
{
    static const struct rpc_events events = { .cancelled = cancelled };
    struct errand *errand = arena_new(rpc_arena(call), struct errand);
    struct error error;

    errand->call = call;
    if (begin_creation(errand, message, &error) < 0)
        rpc_fail(call, &error);
    else
        rpc_attend(call, &events, errand);
}

void
api_list_snapshots(struct rpc_call *call, const void *message)
{
    const ListSnapshotsRequest *request = message;
    struct arena *arena = rpc_arena(call);
    const char *workspace;
    struct page page;
    struct error error;

    if (scope_workspaces(call, request->workspace_scope, &workspace, &error) < 0 ||
        page_open(&page, arena, request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct records records = catalogue_list(workspace, arena);
    for (size_t i = 0; i < records.count && !page_is_full(&page); i++) {
        const SnapshotRecord *record = records.items[i];

        if (page_wants(&page, record->serial))
            page_add(&page, describe(record, arena));
    }

    ListSnapshotsResponse response = LIST_SNAPSHOTS_RESPONSE__INIT;
    response.snapshots = (Snapshot **)page.items;
    response.n_snapshots = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}

static const SnapshotRecord *
find(struct rpc_call *call, const WorkspaceSelector *scope, const char *name, struct error *error)
{
    const char *workspace = scope_workspace(call, scope, error);

    return workspace == NULL ? NULL : catalogue_find(workspace, name, error);
}

static int
check_owner(const struct rpc_caller *caller, const SnapshotRecord *record, struct error *error)
{
    const MemberRecord *member = member_get(record->workspace, caller->name);

    if (caller->role == ROLE_ADMIN || text_equal(record->owner, caller->name) ||
        (member != NULL && member->member->role == WORKSPACE_ROLE__WORKSPACE_ROLE_ADMIN))
        return 0;
    return error_set(error, ERROR_PERMISSION_DENIED,
                     "snapshot \"%s\" can be deleted only by \"%s\", who took it, or by an admin",
                     record->name, record->owner);
}

static void
deleted(void *context)
{
    const struct errand *errand = context;
    DeleteSnapshotResponse response = DELETE_SNAPSHOT_RESPONSE__INIT;

    rpc_reply(errand->call, &response);
}

static void unlist(void *context);

static void
unlisted(void *context, const struct error *error)
{
    struct errand *errand = context;

    if (error == NULL) {
        sweep_snapshot(errand->driver, errand->record->id, deleted, errand);
    } else if (error->code == ERROR_RESOURCE_EXHAUSTED && !errand->has_made_room) {
        errand->has_made_room = true;
        sweep_listed_snapshot(errand->driver, errand->record->id, unlist, errand);
    } else {
        rpc_fail(errand->call, error);
    }
}

static void
unlist(void *context)
{
    struct errand *errand = context;
    struct error ignored;
    const SnapshotRecord *present =
        catalogue_find(errand->record->workspace, errand->record->name, &ignored);

    if (present != NULL && text_equal(present->id, errand->record->id))
        catalogue_remove(errand->record, unlisted, errand);
    else
        deleted(errand);
}

void
api_delete_snapshot(struct rpc_call *call, const void *message)
{
    const DeleteSnapshotRequest *request = message;
    struct errand *errand = arena_new(rpc_arena(call), struct errand);
    struct error error;
    const SnapshotRecord *record = find(call, request->workspace_scope, request->name, &error);

    if (record == NULL || check_owner(rpc_caller(call), record, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }
    if ((errand->driver = drivers_get(record->driver, &error)) == NULL)
        log_warn("the files of snapshot %s stay for now: %s", record->id, error.message);

    errand->call = call;
    errand->record = wire_copy(record, rpc_arena(call));
    unlist(errand);
}

static const char *
keeper_of(struct rpc_call *call, const WorkspaceSelector *scope, const char *name)
{
    struct error ignored;
    const SnapshotRecord *record = name == NULL ? NULL : find(call, scope, name, &ignored);

    if (record == NULL || text_empty(record->gateway) ||
        text_equal(record->gateway, store_gateway()))
        return NULL;
    return record->gateway;
}

const char *
locate_snapshot(struct rpc_call *call, const void *message)
{
    const DeleteSnapshotRequest *request = message;

    return keeper_of(call, request->workspace_scope, request->name);
}

const char *
locate_origin(struct rpc_call *call, const void *message)
{
    const CreateSandboxRequest *request = message;

    return keeper_of(call, request->workspace_scope,
                     MAP_GET(request, annotations, ANNOTATION_FROM_SNAPSHOT));
}
