#include "cli/term/item.h"

#include <inttypes.h>

#include "base/text.h"
#include "policy/proposal.h"
#include "policy/simple_command.h"
#include "proto/time.h"
#include "proto/wire.h"

/* More than a row has room for. */
#define MAX_SUMMARY 2048

static struct item *
item_new(enum item_kind kind, const char *workspace, const char *name, const char *sandbox_id)
{
    static uint64_t serial;
    struct item *item = xcalloc(1, sizeof *item);

    item->kind = kind;
    item->serial = item->edition = ++serial;
    item->workspace = arena_strdup(&item->arena, workspace);
    item->sandbox_name = arena_strdup(&item->arena, name);
    item->sandbox_id = arena_strdup(&item->arena, sandbox_id);
    return item;
}

struct item *
item_of_sandbox(const Sandbox *sandbox)
{
    const ObjectMeta *metadata = sandbox->metadata;

    if (metadata == NULL || sandbox->status == NULL)
        return NULL;

    struct item *item = item_new(ITEM_SANDBOX, metadata->workspace, metadata->name, metadata->id);
    item->sandbox = wire_copy(sandbox, &item->arena);
    item->id = item->sandbox_id;
    item->time_ms = timestamp_to_ms(metadata->created_time);
    return item;
}

struct item *
item_of_command(const Approval *approval)
{
    cleanup_arena struct arena scratch = { 0 };
    const HeldCommand *held = approval->held;

    if (held == NULL)
        return NULL;

    struct item *item = item_new(ITEM_COMMAND, held->workspace, held->sandbox, held->sandbox_id);
    item->approval = wire_copy(approval, &item->arena);
    item->id = item->approval->id;
    item->time_ms = timestamp_to_ms(approval->created_time);
    item->summary = arena_printf(&item->arena, "%.*s%s", MAX_SUMMARY,
                                 simple_command_quote(held->command, held->n_command, &scratch),
                                 held->stdin.len > 0 || held->streamed ? " < input" : "");
    return item;
}

/* Without the programs: a row has little room, and a sandbox chooses their names. */
static const char *
destinations(NetworkPolicyRule rule, struct arena *arena)
{
    rule.n_binaries = 0;

    struct strings grants = proposal_grants(arena, &rule);
    return text_join(arena, grants.items, grants.count, "; ");
}

struct item *
item_of_rule(const ObjectMeta *sandbox, const PolicyChunk *chunk)
{
    if (chunk->proposed_rule == NULL)
        return NULL;

    struct item *item = item_new(ITEM_RULE, sandbox->workspace, sandbox->name, sandbox->id);
    item->chunk = wire_copy(chunk, &item->arena);
    item->id = item->chunk->id;
    item->time_ms = timestamp_to_ms(chunk->created_time);
    item->summary = destinations(*item->chunk->proposed_rule, &item->arena);
    return item;
}

struct item *
item_of_traffic(const ObjectMeta *sandbox, const SandboxLogLine *line)
{
    struct item *item = item_new(ITEM_TRAFFIC, sandbox->workspace, sandbox->name, sandbox->id);

    if (!traffic_parse(line->message, &item->arena, &item->traffic)) {
        item_free(item);
        return NULL;
    }

    /* Lines of one millisecond sort by this. */
    item->id = arena_printf(&item->arena, "%020" PRIu64, item->serial);
    item->line = wire_copy(line, &item->arena);
    item->time_ms = timestamp_to_ms(line->event_time);
    return item;
}

void
item_free(struct item *item)
{
    arena_free(&item->arena);
    free(item);
}

bool
item_is_update(const struct item *old, const struct item *new)
{
    if (old->is_closed)
        return false;
    return old->kind != ITEM_RULE ||
           (text_equal(old->chunk->review_token, new->chunk->review_token) &&
            text_equal(old->chunk->security_notes, new->chunk->security_notes));
}

bool
item_is_decidable(const struct item *item)
{
    return item != NULL && !item->is_closed &&
           (item->kind == ITEM_COMMAND || item->kind == ITEM_RULE);
}
