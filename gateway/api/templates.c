/* CreateSandboxTemplate and its siblings. */
#include "gateway/template/templates.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/listing.h"
#include "gateway/sandbox/metadata.h"
#include "gateway/template/pool.h"
#include "gateway/template/workload.h"
#include "proto/annotations.h"
#include "proto/time.h"

/* A call that waits for the store. */
struct edit {
    struct rpc_call *call;
    const void *reply;
};

static void
committed(void *context, const struct error *error)
{
    const struct edit *edit = context;

    pools_review();
    if (error != NULL)
        rpc_fail(edit->call, error);
    else
        rpc_reply(edit->call, edit->reply);
}

/* The reply is in the call's arena. */
static void
commit_and_review(struct rpc_call *call, struct transaction *transaction, const void *reply)
{
    struct edit *edit = arena_new(rpc_arena(call), struct edit);

    *edit = (struct edit){ call, reply };
    transaction_commit(transaction, committed, edit);
}

static SandboxWorkloadTemplate *
describe(const SandboxWorkloadTemplate *template, struct arena *arena)
{
    SandboxWorkloadTemplate *description = arena_copy(arena, template, sizeof(*template));

    description->metadata = arena_copy(arena, template->metadata, sizeof(*template->metadata));
    pool_describe(template, description->metadata, arena);
    return description;
}

/* What `describe` adds is dropped, so that a template which was read can be stored again. */
static int
accept_annotations(const ObjectMeta *given, ObjectMeta *metadata, struct arena *arena,
                   struct error *error)
{
    if (metadata_check_annotations(MAP_ENTRIES(given, annotations), given->n_annotations, error) <
        0)
        return -1;

    for (size_t i = 0; i < given->n_annotations; i++) {
        const char *key = given->annotations[i]->key, *value = given->annotations[i]->value;

        if (text_equal(key, ANNOTATION_POOL_READY) || text_equal(key, ANNOTATION_POOL_TROUBLE))
            continue;
        if (text_equal(key, ANNOTATION_DRIVER) && drivers_get(value, error) == NULL)
            return -1;
        if (!text_equal(key, ANNOTATION_DRIVER) && text_after(key, "nacre/") != NULL)
            return error_invalid(error, "annotations", "a template cannot have %s", key);
        MAP_PUT(arena, metadata, annotations, key, value);
    }
    return 0;
}

static ObjectMeta *
accept_metadata(const ObjectMeta *given, const char *workspace, struct arena *arena,
                struct error *error)
{
    ObjectMeta *metadata = wire_new(arena, &object_meta__descriptor);
    char *id = arena_alloc(arena, RANDOM_UUID_SIZE, 1);

    if (metadata_check_name("template.metadata.name", given->name, error) < 0 ||
        metadata_check_labels(MAP_ENTRIES(given, labels), given->n_labels, error) < 0 ||
        accept_annotations(given, metadata, arena, error) < 0)
        return NULL;

    random_uuid(id);
    metadata->id = id;
    metadata->name = given->name;
    metadata->workspace = workspace;
    metadata->created_time = timestamp_from_ms(arena, clock_wall_ms());
    metadata->resource_version = 1;
    metadata->labels = given->labels;
    metadata->n_labels = given->n_labels;
    return metadata;
}

static int
accept_template(struct rpc_call *call, const CreateSandboxTemplateRequest *request,
                SandboxWorkloadTemplate *template, struct error *error)
{
    struct arena *arena = rpc_arena(call);
    const SandboxWorkloadTemplate *given = request->template_;
    const char *workspace = scope_workspace(call, request->workspace_scope, error);
    const char *unknown = wire_unknown_field(request, arena);

    if (workspace == NULL)
        return -1;
    if (unknown != NULL)
        return error_invalid(error, unknown, "this gateway does not enforce it; leave it out");
    if (given == NULL || given->metadata == NULL)
        return error_invalid(error, "template.metadata.name", "is required");
    if (protobuf_c_message_get_packed_size(&given->base) > TEMPLATE_MAX_SIZE)
        return error_invalid(error, "template", "larger than %zu bytes", TEMPLATE_MAX_SIZE);

    template->spec = given->spec;
    template->metadata = accept_metadata(given->metadata, workspace, arena, error);
    if (template->metadata == NULL || workload_check(template->spec, arena, error) < 0)
        return -1;
    return templates_check_room(workspace, template->metadata->name, error);
}

void
api_create_sandbox_template(struct rpc_call *call, const void *message)
{
    struct arena *arena = rpc_arena(call);
    SandboxWorkloadTemplate template = SANDBOX_WORKLOAD_TEMPLATE__INIT;
    struct error error;

    if (accept_template(call, message, &template, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct transaction *transaction = transaction_begin();
    SandboxTemplateResponse *response = wire_new(arena, &sandbox_template_response__descriptor);
    template_add(transaction, &template);
    response->template_ = describe(&template, arena);
    commit_and_review(call, transaction, response);
}

void
api_get_sandbox_template(struct rpc_call *call, const void *message)
{
    const GetSandboxTemplateRequest *request = message;
    SandboxTemplateResponse response = SANDBOX_TEMPLATE_RESPONSE__INIT;
    const SandboxWorkloadTemplate *template;
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);

    if (workspace == NULL || (template = template_find(workspace, request->name, &error)) == NULL) {
        rpc_fail(call, &error);
        return;
    }

    response.template_ = describe(template, rpc_arena(call));
    rpc_reply(call, &response);
}

void
api_list_sandbox_templates(struct rpc_call *call, const void *message)
{
    const ListSandboxTemplatesRequest *request = message;
    struct arena *arena = rpc_arena(call);
    struct listing listing;
    struct error error;

    if (listing_open(&listing, call, request->workspace_scope, request->label_selector,
                     request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct records records = templates_list(listing.workspace, arena);
    for (size_t i = 0; i < records.count && !page_is_full(&listing.page); i++) {
        const TemplateRecord *record = records.items[i];

        if (listing_wants(&listing, record->template_->metadata, record->serial))
            page_add(&listing.page, describe(record->template_, arena));
    }

    ListSandboxTemplatesResponse response = LIST_SANDBOX_TEMPLATES_RESPONSE__INIT;
    response.templates = (SandboxWorkloadTemplate **)listing.page.items;
    response.n_templates = listing.page.count;
    response.next_page_token = listing.page.next_token;
    rpc_reply(call, &response);
}

void
api_delete_sandbox_template(struct rpc_call *call, const void *message)
{
    const DeleteSandboxTemplateRequest *request = message;
    DeleteSandboxTemplateResponse *response =
        wire_new(rpc_arena(call), &delete_sandbox_template_response__descriptor);
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);

    if (workspace != NULL && template_find(workspace, request->name, &error) != NULL) {
        struct transaction *transaction = transaction_begin();

        template_remove(transaction, workspace, request->name);
        response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
        commit_and_review(call, transaction, response);
    } else if (workspace != NULL && request->allow_missing) {
        response->outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
        rpc_reply(call, response);
    } else {
        rpc_fail(call, &error);
    }
}
