/* The calls that change drafts. A draft and its policy are stored together, or neither is. */
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/config_update.h"
#include "gateway/policy/review.h"
#include "proto/field.h"

/* Does a request's own part, and fills in what only it knows of the reply. */
typedef int reviewer(struct draft_review *, const void *request, void *reply, struct error *);

static int
approve(struct draft_review *review, const void *message, UNUSED void *reply, struct error *error)
{
    const ApproveDraftChunkRequest *request = message;
    PolicyChunk *chunk = review_find(review, request->chunk_id, error);

    if (chunk == NULL || review_check_token(review, chunk, request->review_token, error) < 0)
        return -1;
    return review_approve(review, chunk, error);
}

static int
approve_or_skip(struct draft_review *review, PolicyChunk *chunk, bool is_wanted,
                const ApproveAllDraftChunksRequest *request,
                ApproveAllDraftChunksResponse *response, struct error *error)
{
    if (!is_wanted || (!request->include_security_flagged && review_is_flagged(review, chunk))) {
        response->chunks_skipped++;
        return 0;
    }
    response->chunks_approved++;
    return review_approve(review, chunk, error);
}

static int
approve_listed(struct draft_review *review, const ApproveAllDraftChunksRequest *request,
               ApproveAllDraftChunksResponse *response, struct error *error)
{
    if (request->n_approvals > review->drafts->record->n_chunks)
        return error_invalid(error, "approvals", "lists more drafts than the sandbox has");

    for (size_t i = 0; i < request->n_approvals; i++) {
        const DraftChunkApproval *approval = request->approvals[i];
        PolicyChunk *chunk = review_find(review, approval->chunk_id, error);

        if (chunk == NULL || review_check_token(review, chunk, approval->review_token, error) < 0 ||
            approve_or_skip(review, chunk, draft_is(chunk, DRAFT_PENDING), request, response,
                            error) < 0)
            return -1;
    }
    return 0;
}

/* To one who has looked, "all" is what they saw: the sandbox cannot slip another in behind it. */
static int
approve_all(struct draft_review *review, const void *message, void *reply, struct error *error)
{
    const ApproveAllDraftChunksRequest *request = message;
    ApproveAllDraftChunksResponse *response = reply;
    const DraftsRecord *record = review->drafts->record;

    if (request->n_approvals > 0)
        return approve_listed(review, request, response, error);

    bool has_looked = review_has_looked(review);
    for (size_t i = 0; i < record->n_chunks; i++) {
        PolicyChunk *chunk = record->chunks[i];

        if (draft_is(chunk, DRAFT_PENDING) &&
            approve_or_skip(review, chunk, !has_looked || review_has_seen(review, chunk), request,
                            response, error) < 0)
            return -1;
    }

    if (response->chunks_approved + response->chunks_skipped == 0)
        return error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" has no pending drafts",
                         review->sandbox->name);
    return 0;
}

static int
reject(struct draft_review *review, const void *message, UNUSED void *reply, struct error *error)
{
    const RejectDraftChunkRequest *request = message;
    PolicyChunk *chunk = review_find(review, request->chunk_id, error);

    return chunk == NULL ? -1 : review_reject(review, chunk, request->reason, error);
}

static int
edit(struct draft_review *review, const void *message, UNUSED void *reply, struct error *error)
{
    const EditDraftChunkRequest *request = message;
    PolicyChunk *chunk = review_find(review, request->chunk_id, error);

    return chunk == NULL ? -1 : review_edit(review, chunk, request->proposed_rule, error);
}

static int
undo(struct draft_review *review, const void *message, UNUSED void *reply, struct error *error)
{
    const UndoDraftChunkRequest *request = message;
    PolicyChunk *chunk = review_find(review, request->chunk_id, error);

    return chunk == NULL ? -1 : review_undo(review, chunk, error);
}

static int
clear(struct draft_review *review, UNUSED const void *request, void *reply,
      UNUSED struct error *error)
{
    ClearDraftChunksResponse *response = reply;

    response->chunks_cleared = review_clear(review);
    return 0;
}

static reviewer *
reviewer_of(const ProtobufCMessage *request)
{
    static const struct {
        const ProtobufCMessageDescriptor *type;
        reviewer *review;
    } table[] = {
        { &approve_draft_chunk_request__descriptor, approve },
        { &approve_all_draft_chunks_request__descriptor, approve_all },
        { &reject_draft_chunk_request__descriptor, reject },
        { &edit_draft_chunk_request__descriptor, edit },
        { &undo_draft_chunk_request__descriptor, undo },
        { &clear_draft_chunks_request__descriptor, clear },
    };
    size_t i = 0;

    while (table[i].type != request->descriptor)
        i++;
    return table[i].review;
}

static struct sandbox *
find_sandbox(struct rpc_call *call, const void *request, struct error *error)
{
    WorkspaceSelector *const *scope = field_member_named(request, "workspace_scope");
    const char *const *name = field_member_named(request, "sandbox");
    struct sandbox *sandbox = scope_sandbox(call, *scope, *name, error);

    if (sandbox == NULL || sandbox_check_held(sandbox, error) < 0)
        return NULL;
    if (sandbox->record->intent != INTENT__DELETE)
        return sandbox;

    error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" is being deleted", sandbox->name);
    return NULL;
}

static void
put_revision(void *reply, const SandboxPolicyRevision *revision, struct arena *arena)
{
    uint32_t *version = field_member_named(reply, "policy_version");
    const char **hash = field_member_named(reply, "policy_hash");

    if (revision != NULL && version != NULL && hash != NULL) {
        *version = revision->version;
        *hash = arena_strdup(arena, revision->policy_hash);
    }
}

static int
plan_decision(struct rpc_call *call, const void *request, struct update_plan *plan,
              struct error *error)
{
    struct arena *arena = rpc_arena(call);
    void *reply = wire_new(arena, rpc_reply_type(call));
    struct sandbox *sandbox = find_sandbox(call, request, error);

    if (sandbox == NULL)
        return -1;

    struct draft_review review = {
        .sandbox = sandbox,
        .person = rpc_caller(call)->name,
        .drafts = drafts_begin(sandbox),
        .arena = arena,
    };
    if (reviewer_of(request)(&review, request, reply, error) < 0 ||
        review_finish(&review, &plan->change, error) < 0) {
        drafts_end(sandbox->id, false);
        return -1;
    }

    put_revision(reply, ledger_revision(plan->change.next, 0), arena);
    plan->sandbox = sandbox;
    plan->row = drafts_row(sandbox, arena);
    plan->stored = drafts_end;
    plan->reply = reply;
    return 0;
}

void
api_decide_drafts(struct rpc_call *call, const void *request)
{
    update_enqueue(call, request, plan_decision);
}
