#include "cli/term/sheet.h"

#include "base/text.h"
#include "cli/approval.h"
#include "cli/sandbox.h"
#include "cli/term/cells.h"
#include "policy/policy.h"

#define RULES_KEY "network_policies:\n"

static void
add(void *state, const char *label, enum style style, const char *text)
{
    struct sheet *sheet = state;

    /* A label that the margin cannot hold gets a row of its own. */
    if (strlen(label) >= SHEET_MARGIN) {
        const struct sheet_row row = { label, "", 0, style };

        buffer_append(&sheet->rows, &row, sizeof row);
        label = "";
    }

    text = cells_visible(&sheet->arena, text);
    do {
        size_t size = cells_wrap(text, sheet->width - SHEET_MARGIN);
        const struct sheet_row row = { label, text, (uint32_t)size, style };

        buffer_append(&sheet->rows, &row, sizeof row);
        label = "";
        text += size;
    } while (*text != '\0');
}

static void
add_place(struct sheet *sheet, const struct item *item)
{
    add(sheet, "Sandbox", STYLE_PLAIN,
        arena_printf(&sheet->arena, "%s, in workspace %s", item->sandbox_name, item->workspace));
}

static void
add_map(struct sheet *sheet, const char *label, struct map_entry *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add(sheet, i == 0 ? label : "", STYLE_PLAIN,
            arena_printf(&sheet->arena, "%s=%s", entries[i]->key, entries[i]->value));
}

static void
describe_sandbox(struct sheet *sheet, const struct item *item)
{
    struct arena *arena = &sheet->arena;
    const ObjectMeta *metadata = item->sandbox->metadata;
    const SandboxStatus *status = item->sandbox->status;
    const SandboxSpec *spec = item->sandbox->spec;

    sheet->title = arena_printf(arena, "Sandbox %s", metadata->name);
    add(sheet, "Id", STYLE_PLAIN, metadata->id);
    add(sheet, "Created", STYLE_PLAIN,
        arena_printf(arena, "%s UTC, in workspace %s", output_time(arena, metadata->created_time),
                     metadata->workspace));
    if (spec != NULL && spec->template_ != NULL && !text_empty(spec->template_->image))
        add(sheet, "Image", STYLE_PLAIN, spec->template_->image);
    if (spec != NULL && spec->n_providers > 0)
        add(sheet, "Providers", STYLE_PLAIN,
            text_join(arena, spec->providers, spec->n_providers, ", "));

    add(sheet, "Phase", sandbox_phase_style(status->phase), sandbox_phase_name(status->phase));
    for (size_t i = 0; i < status->n_conditions; i++) {
        const SandboxCondition *condition = status->conditions[i];

        if (!text_empty(condition->message))
            add(sheet, "", STYLE_PLAIN,
                arena_printf(arena, "%s: %s", condition->type, condition->message));
    }
    add_map(sheet, "Labels", MAP_ENTRIES(metadata, labels), metadata->n_labels);
    add_map(sheet, "Notes", MAP_ENTRIES(metadata, annotations), metadata->n_annotations);
}

/* The rule itself, as in a policy file: a draft's summary is not what is approved. */
static void
add_rule(struct sheet *sheet, NetworkPolicyRule *rule)
{
    struct arena *arena = &sheet->arena;
    struct error error;
    const SandboxPolicy *policy = policy_accept(arena, policy_of_rule(arena, rule), NULL, &error);

    if (policy == NULL) {
        sheet->is_partial = true;
        add(sheet, "Rule", STYLE_BAD,
            arena_printf(arena, "this release cannot show it: %s", error.message));
        return;
    }

    char *text = policy_format(arena, policy);
    char *rules = strstr(text, RULES_KEY);
    const char *label = "Rule";

    text = rules == NULL ? text : rules + strlen(RULES_KEY);
    for (const char *line; (line = strsep(&text, "\n")) != NULL && text != NULL; label = "")
        add(sheet, label, STYLE_BOLD, line + MIN(strspn(line, " "), 2));
}

static void
describe_rule(struct sheet *sheet, const struct item *item)
{
    const PolicyChunk *chunk = item->chunk;

    sheet->title = arena_printf(&sheet->arena, "Draft %s", chunk->id);
    add_place(sheet, item);
    if (!text_empty(chunk->security_notes))
        add(sheet, "Caution", STYLE_BUSY, chunk->security_notes);
    add_rule(sheet, chunk->proposed_rule);
}

static void
describe_traffic(struct sheet *sheet, const struct item *item)
{
    sheet->title = arena_printf(&sheet->arena, "Decision at %s UTC",
                                output_time(&sheet->arena, item->line->event_time));
    add_place(sheet, item);
    add(sheet, "Log", STYLE_PLAIN, item->line->message);
}

void
sheet_fill(struct sheet *sheet, const struct item *item, int width)
{
    if (item != NULL && item->serial == sheet->serial && width == sheet->width)
        return;

    sheet_free(sheet);
    if (item == NULL)
        return;

    sheet->serial = item->serial;
    sheet->width = width;
    switch (item->kind) {
    case ITEM_SANDBOX:
        describe_sandbox(sheet, item);
        break;
    case ITEM_COMMAND:
        sheet->title = arena_printf(&sheet->arena, "Request %s", item->id);
        approval_describe(item->approval, add, sheet);
        break;
    case ITEM_RULE:
        describe_rule(sheet, item);
        break;
    case ITEM_TRAFFIC:
        describe_traffic(sheet, item);
        break;
    }
}

size_t
sheet_count(const struct sheet *sheet)
{
    return sheet->rows.size / sizeof(struct sheet_row);
}

const struct sheet_row *
sheet_row(const struct sheet *sheet, size_t index)
{
    return (const struct sheet_row *)(const void *)sheet->rows.data + index;
}

void
sheet_free(struct sheet *sheet)
{
    arena_free(&sheet->arena);
    buffer_free(&sheet->rows);
    *sheet = (struct sheet){ 0 };
}
