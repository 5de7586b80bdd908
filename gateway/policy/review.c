#include "gateway/policy/review.h"

#include "base/clock.h"
#include "base/text.h"
#include "policy/policy.h"
#include "proto/time.h"
#include "proto/wire.h"

typedef SandboxPolicy__NetworkPoliciesEntry RuleEntry;

static const char *
token_seen(const struct draft_review *review, const PolicyChunk *chunk)
{
    return sightings_token(drafts_sightings(review->sandbox), review->person, chunk->id);
}

PolicyChunk *
review_find(struct draft_review *review, const char *id, struct error *error)
{
    return drafts_find(review->drafts->record, id, error);
}

int
review_check_token(struct draft_review *review, const PolicyChunk *chunk, const char *token,
                   struct error *error)
{
    if (text_empty(token))
        token = token_seen(review, chunk);
    if (token == NULL || text_equal(token, scene_token(chunk, review->arena)))
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "draft %s has been edited since you read it; read it again", chunk->id);
}

bool
review_has_seen(struct draft_review *review, const PolicyChunk *chunk)
{
    const char *token = token_seen(review, chunk);

    return token != NULL && text_equal(token, scene_token(chunk, review->arena));
}

bool
review_has_looked(struct draft_review *review)
{
    const DraftsRecord *record = review->drafts->record;

    for (size_t i = 0; i < record->n_chunks; i++) {
        const PolicyChunk *chunk = record->chunks[i];

        if (draft_is(chunk, DRAFT_PENDING) && token_seen(review, chunk) != NULL)
            return true;
    }
    return false;
}

bool
review_is_flagged(struct draft_review *review, const PolicyChunk *chunk)
{
    if (review->scene == NULL)
        review->scene = scene_of(review->sandbox, review->arena);
    return !text_empty(proposal_concerns(review->arena, chunk->proposed_rule, review->scene));
}

static int
refuse_status(const PolicyChunk *chunk, const char *verb, struct error *error)
{
    return error_set(error, ERROR_FAILED_PRECONDITION, "draft %s is %s, so it cannot be %s",
                     chunk->id, chunk->status, verb);
}

static void
settle(struct draft_review *review, PolicyChunk *chunk, const char *status, const char *event,
       const char *reason)
{
    struct arena *arena = &review->drafts->arena;

    chunk->status = status;
    chunk->rejection_reason = arena_strdup(arena, reason);
    chunk->decided_time =
        draft_is(chunk, DRAFT_PENDING) ? NULL : timestamp_from_ms(arena, clock_wall_ms());
    drafts_add_event(review->drafts, event, chunk,
                     arena_printf(review->arena, "Rule %s %s by %s%s%s", chunk->rule_name, event,
                                  review->person, text_empty(reason) ? "" : ": ", reason));
}

/* A rule of the draft's name that says anything else is a person's work, and is left alone. */
static int
check_untouched(struct draft_review *review, const PolicyChunk *chunk, struct error *error)
{
    NetworkPolicyRule *rule = draft_in_policy(chunk, review->sandbox);
    char present[POLICY_HASH_SIZE], proposed[POLICY_HASH_SIZE];

    if (rule == NULL)
        return 0;

    policy_hash(policy_of_rule(review->arena, rule), present);
    policy_hash(policy_of_rule(review->arena, chunk->proposed_rule), proposed);
    if (text_equal(present, proposed))
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "the policy's rule %s is no longer as draft %s has it; first take it out with "
                     "`openshell policy update --remove-rule`",
                     chunk->rule_name, chunk->id);
}

/* Leaves the next policy with the draft's rule, or without. */
static int
set_presence(struct draft_review *review, const PolicyChunk *chunk, bool is_present,
             struct error *error)
{
    const SandboxPolicy *before = review->policy ? review->policy : ledger_policy(review->sandbox);

    if (before == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "the sandbox has no policy");
    if (check_untouched(review, chunk, error) < 0)
        return -1;

    RuleEntry **rules = arena_alloc(review->arena, before->n_network_policies + 1, sizeof(void *));
    size_t count = 0;

    for (size_t i = 0; i < before->n_network_policies; i++) {
        if (!text_equal(before->network_policies[i]->key, chunk->rule_name))
            rules[count++] = before->network_policies[i];
    }
    if (is_present)
        rules[count++] = policy_of_rule(review->arena, chunk->proposed_rule)->network_policies[0];

    review->policy = arena_copy(review->arena, before, sizeof(*before));
    review->policy->network_policies = rules;
    review->policy->n_network_policies = count;
    return 0;
}

int
review_approve(struct draft_review *review, PolicyChunk *chunk, struct error *error)
{
    if (draft_is(chunk, DRAFT_APPROVED))
        return refuse_status(chunk, "approved again", error);
    if (set_presence(review, chunk, true, error) < 0)
        return -1;

    settle(review, chunk, DRAFT_APPROVED, "approved", "");
    return 0;
}

int
review_reject(struct draft_review *review, PolicyChunk *chunk, const char *reason,
              struct error *error)
{
    if (strlen(reason) > REVIEW_MAX_REASON)
        return error_invalid(error, "reason", "is longer than %d bytes", REVIEW_MAX_REASON);
    if (draft_is(chunk, DRAFT_REJECTED))
        return refuse_status(chunk, "rejected again", error);
    if (draft_in_policy(chunk, review->sandbox) != NULL &&
        set_presence(review, chunk, false, error) < 0)
        return -1;

    settle(review, chunk, DRAFT_REJECTED, "rejected", reason);
    return 0;
}

int
review_edit(struct draft_review *review, PolicyChunk *chunk, const NetworkPolicyRule *rule,
            struct error *error)
{
    if (!draft_is(chunk, DRAFT_PENDING))
        return refuse_status(chunk, "edited", error);
    if (rule == NULL || rule->n_endpoints == 0 || rule->n_binaries == 0)
        return error_invalid(error, "proposed_rule", "needs an endpoint and a binary");
    if (protobuf_c_message_get_packed_size(&rule->base) > REVIEW_MAX_RULE_SIZE)
        return error_invalid(error, "proposed_rule", "is larger than %zu bytes",
                             REVIEW_MAX_RULE_SIZE);

    NetworkPolicyRule named = *rule;
    named.name = chunk->rule_name;

    const SandboxPolicy *accepted =
        policy_accept(review->arena, policy_of_rule(review->arena, &named), NULL, error);
    if (accepted == NULL)
        return -1;

    chunk->proposed_rule = wire_copy(accepted->network_policies[0]->value, &review->drafts->arena);
    settle(review, chunk, DRAFT_PENDING, "edited", "");

    /* Its editor knows what it says now. */
    PolicyChunk *shown = arena_copy(review->arena, chunk, sizeof(*chunk));
    shown->review_token = scene_token(chunk, review->arena);
    sightings_note(drafts_sightings(review->sandbox), review->person, review->drafts->record,
                   &shown, 1);
    return 0;
}

int
review_undo(struct draft_review *review, PolicyChunk *chunk, struct error *error)
{
    if (!draft_is(chunk, DRAFT_APPROVED))
        return refuse_status(chunk, "undone", error);
    if (set_presence(review, chunk, false, error) < 0)
        return -1;

    settle(review, chunk, DRAFT_PENDING, "undone", "");
    return 0;
}

uint32_t
review_clear(struct draft_review *review)
{
    DraftsRecord *record = review->drafts->record;
    uint32_t count = 0;

    for (size_t i = record->n_chunks; i-- > 0;) {
        if (draft_is(record->chunks[i], DRAFT_PENDING)) {
            drafts_remove(review->drafts, i);
            count++;
        }
    }

    if (count > 0)
        drafts_add_event(
            review->drafts, "cleared", NULL,
            arena_printf(review->arena, "Pending drafts cleared by %s: %u", review->person, count));
    return count;
}

int
review_finish(struct draft_review *review, struct change *change, struct error *error)
{
    UpdateConfigRequest request = UPDATE_CONFIG_REQUEST__INIT;

    review->drafts->record->omitted = 0;
    if (review->policy == NULL) {
        *change = (struct change){ .next = ledger_read(review->sandbox, review->arena) };
        return 0;
    }

    request.policy = review->policy;
    return change_plan(change, review->sandbox, &request, review->arena, error);
}
