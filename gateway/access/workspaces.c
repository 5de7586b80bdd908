#include "gateway/access/workspaces.h"

#include "base/clock.h"
#include "base/random.h"
#include "gateway/rpc/rpc.h"
#include "proto/map.h"
#include "proto/time.h"

static void
member_changed_elsewhere(const char *workspace, const char *subject, UNUSED const void *before,
                         const void *after)
{
    struct error why;

    if (after != NULL)
        return;

    error_set(&why, ERROR_PERMISSION_DENIED, "\"%.256s\" is not a member of workspace \"%s\"",
              subject, workspace);
    rpc_cancel_calls(subject, workspace, NULL, &why);
}

static struct collection workspaces = { .kind = "workspace",
                                        .type = &workspace_record__descriptor };
static struct collection members = { "member", &member_record__descriptor,
                                     .changed = member_changed_elsewhere };

int
workspaces_load(struct error *error)
{
    if (collection_load(&workspaces, error) < 0 || collection_load(&members, error) < 0)
        return -1;

    if (workspace_get(DEFAULT_WORKSPACE) == NULL) {
        struct transaction *transaction = transaction_begin();

        workspace_add(transaction, DEFAULT_WORKSPACE, NULL);
        transaction_commit(transaction, NULL, NULL);
    }
    return 0;
}

const WorkspaceRecord *
workspace_get(const char *name)
{
    return collection_get(&workspaces, "", name);
}

struct records
workspaces_list(struct arena *arena)
{
    return collection_list(&workspaces, NULL, NULL, arena);
}

static ObjectMeta *
new_metadata(struct arena *arena, const char *workspace, const char *name)
{
    ObjectMeta *metadata = wire_new(arena, &object_meta__descriptor);
    char *id = arena_alloc(arena, RANDOM_UUID_SIZE, 1);

    random_uuid(id);
    metadata->id = id;
    metadata->name = name;
    metadata->workspace = workspace;
    metadata->created_time = timestamp_from_ms(arena, clock_wall_ms());
    metadata->resource_version = 1;
    return metadata;
}

const WorkspaceRecord *
workspace_add(struct transaction *transaction, const char *name,
              const CreateWorkspaceRequest *labelled)
{
    cleanup_arena struct arena arena = { 0 };
    WorkspaceRecord record = WORKSPACE_RECORD__INIT;

    record.serial = collection_next_serial(&workspaces);
    record.metadata = new_metadata(&arena, "", name);
    for (size_t i = 0; labelled != NULL && i < labelled->n_labels; i++)
        MAP_PUT(&arena, record.metadata, labels, labelled->labels[i]->key,
                labelled->labels[i]->value);

    transaction_put(transaction, &workspaces, "", name, &record);
    return workspace_get(name);
}

void
workspace_remove(struct transaction *transaction, const char *name)
{
    cleanup_arena struct arena arena = { 0 };
    struct records found = members_of_workspace(name, &arena);

    for (size_t i = 0; i < found.count; i++) {
        const MemberRecord *record = found.items[i];

        member_remove(transaction, name, record->member->principal_subject);
    }
    transaction_remove(transaction, &workspaces, "", name);
}

bool
workspaces_are_full(void)
{
    return collection_size(&workspaces) >= WORKSPACES_MAX;
}

const MemberRecord *
member_get(const char *workspace, const char *subject)
{
    return collection_get(&members, workspace, subject);
}

struct records
members_of_workspace(const char *workspace, struct arena *arena)
{
    return collection_list(&members, workspace, NULL, arena);
}

struct records
members_all(struct arena *arena)
{
    return collection_list(&members, NULL, NULL, arena);
}

struct strings
member_workspaces(const char *subject, struct arena *arena)
{
    cleanup_arena struct arena scratch = { 0 };
    struct records found = collection_list(&members, NULL, subject, &scratch);
    struct strings names = { 0 };

    for (size_t i = 0; i < found.count; i++) {
        const MemberRecord *record = found.items[i];

        strings_add(&names, arena, arena_strdup(arena, record->member->metadata->workspace));
    }
    return names;
}

const MemberRecord *
member_add(struct transaction *transaction, const char *workspace, const char *subject,
           WorkspaceRole role)
{
    cleanup_arena struct arena arena = { 0 };
    MemberRecord record = MEMBER_RECORD__INIT;
    WorkspaceMember member = WORKSPACE_MEMBER__INIT;

    if (member_get(workspace, subject) == NULL) {
        member.metadata = new_metadata(&arena, workspace, subject);
        member.principal_subject = subject;
        member.role = role;
        record.serial = collection_next_serial(&members);
        record.member = &member;
        transaction_put(transaction, &members, workspace, subject, &record);
    }
    return member_get(workspace, subject);
}

void
member_remove(struct transaction *transaction, const char *workspace, const char *subject)
{
    transaction_remove(transaction, &members, workspace, subject);
}

int
members_check_room(struct error *error)
{
    if (collection_size(&members) < MEMBERS_MAX)
        return 0;
    return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                     "the gateway's workspaces have %d members in all, which is the limit",
                     MEMBERS_MAX);
}
