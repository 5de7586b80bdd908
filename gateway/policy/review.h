/*
 * What one call of a person's makes of a sandbox's drafts and of its policy. Each approved draft is
 * a rule of its own, so that undoing it takes away exactly what it gave. Nothing is stored here.
 */
#pragma once

#include "gateway/policy/change.h"
#include "gateway/policy/drafts.h"
#include "gateway/policy/scene.h"

#define REVIEW_MAX_RULE_SIZE (8 * KIB)
#define REVIEW_MAX_REASON 1024

/* The caller fills in the first four. After an error, it drops the drafts. */
struct draft_review {
    const struct sandbox *sandbox;
    const char *person;
    struct drafts *drafts; /* from drafts_begin */
    struct arena *arena;

    SandboxPolicy *policy; /* the sandbox's next; NULL while it is to stay as it is */
    const struct proposal_scene *scene;
};

PolicyChunk *review_find(struct draft_review *, const char *id, struct error *);

/* Fails if the draft has been edited. "" stands for the token that the person last saw, if any. */
int review_check_token(struct draft_review *, const PolicyChunk *, const char *token,
                       struct error *);

/* Whether the person has been shown that draft as it is; and any that is still pending. */
bool review_has_seen(struct draft_review *, const PolicyChunk *);
bool review_has_looked(struct draft_review *);

bool review_is_flagged(struct draft_review *, const PolicyChunk *);

int review_approve(struct draft_review *, PolicyChunk *, struct error *);
int review_reject(struct draft_review *, PolicyChunk *, const char *reason, struct error *);
int review_edit(struct draft_review *, PolicyChunk *, const NetworkPolicyRule *, struct error *);
int review_undo(struct draft_review *, PolicyChunk *, struct error *);

/* Forgets those that are pending, and returns how many. */
uint32_t review_clear(struct draft_review *);

/* What all that makes of the ledger, with the checks of any other change of policy. */
int review_finish(struct draft_review *, struct change *, struct error *);
