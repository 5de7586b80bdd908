/* GetDraftPolicy and GetDraftHistory. */
#include "gateway/policy/drafts.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/policy/scene.h"

/*
 * Nacre's own filters. The first reads one draft without the others counting as seen. The second
 * reads the pending with none counting, for a program that fetches more than it shows.
 */
#define ID_FILTER "id="
#define PEEK_FILTER "peek"

static int
check_filter(const DraftsRecord *record, const char *filter, const PolicyChunk **only,
             struct error *error)
{
    const char *id = text_after(filter, ID_FILTER);

    if (id != NULL)
        return (*only = drafts_find(record, id, error)) == NULL ? -1 : 0;
    if (text_empty(filter) || text_equal(filter, DRAFT_PENDING) ||
        text_equal(filter, DRAFT_APPROVED) || text_equal(filter, DRAFT_REJECTED))
        return 0;
    return error_invalid(error, "status_filter",
                         "\"%.64s\" is not one of: pending, approved, rejected", filter);
}

void
api_get_draft_policy(struct rpc_call *call, const void *message)
{
    const GetDraftPolicyRequest *request = message;
    bool is_peek = text_equal(request->status_filter, PEEK_FILTER);
    const char *filter = is_peek ? DRAFT_PENDING : request->status_filter;
    GetDraftPolicyResponse response = GET_DRAFT_POLICY_RESPONSE__INIT;
    struct arena *arena = rpc_arena(call);
    const PolicyChunk *only = NULL;
    struct error error;

    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox == NULL || check_filter(drafts_of(sandbox), filter, &only, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    const DraftsRecord *record = drafts_of(sandbox);
    const struct proposal_scene *scene = record->n_chunks > 0 ? scene_of(sandbox, arena) : NULL;

    response.chunks = arena_alloc(arena, record->n_chunks, sizeof(PolicyChunk *));
    for (size_t i = 0; i < record->n_chunks; i++) {
        const PolicyChunk *chunk = record->chunks[i];

        response.last_analyzed_time = chunk->created_time;
        if (text_empty(filter) || draft_is(chunk, filter) || chunk == only)
            response.chunks[response.n_chunks++] = scene_show(scene, chunk, arena);
    }
    if (response.n_chunks > 0 && !is_peek)
        sightings_note(drafts_sightings(sandbox), rpc_caller(call)->name, record, response.chunks,
                       response.n_chunks);

    response.draft_version = record->version;
    if (record->omitted > 0)
        response.rolling_summary =
            arena_printf(arena, "too many drafts were pending, so denials went without: %" PRIu64,
                         record->omitted);
    rpc_reply(call, &response);
}

void
api_get_draft_history(struct rpc_call *call, const void *message)
{
    const GetDraftHistoryRequest *request = message;
    GetDraftHistoryResponse response = GET_DRAFT_HISTORY_RESPONSE__INIT;
    struct error error;

    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox == NULL) {
        rpc_fail(call, &error);
        return;
    }

    response.entries = drafts_of(sandbox)->history;
    response.n_entries = drafts_of(sandbox)->n_history;
    rpc_reply(call, &response);
}
