#include "base/text.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/sandbox.h"

static void
print_list(struct context *context, struct sandboxes sandboxes, bool everywhere)
{
    struct grid grid = grid_start(&context->arena, everywhere ? "WORKSPACE,NAME,CREATED,PHASE"
                                                              : "NAME,CREATED,PHASE");

    for (size_t i = 0; i < sandboxes.count; i++) {
        const ObjectMeta *metadata = sandboxes.items[i]->metadata;
        SandboxPhase phase = sandboxes.items[i]->status->phase;

        if (everywhere)
            grid_add(&grid, STYLE_PLAIN, metadata->workspace);
        grid_add(&grid, STYLE_PLAIN, metadata->name);
        grid_add(&grid, STYLE_PLAIN, output_time(&context->arena, metadata->created_time));
        grid_add(&grid, sandbox_phase_style(phase), sandbox_phase_name(phase));
    }

    if (sandboxes.count > 0)
        grid_print(&grid, stdout);
    else
        puts("No sandboxes found.");
}

static void
print_words(struct sandboxes sandboxes, bool ids, bool everywhere)
{
    for (size_t i = 0; i < sandboxes.count; i++) {
        const ObjectMeta *metadata = sandboxes.items[i]->metadata;

        if (everywhere && !ids)
            output_text(stdout, STYLE_PLAIN, "%s/", metadata->workspace);
        output_line(stdout, STYLE_PLAIN, "%s", ids ? metadata->id : metadata->name);
    }
}

static int
select_sandboxes(struct context *context, struct sandboxes *sandboxes, struct error *error)
{
    ListSandboxesRequest request = LIST_SANDBOXES_REQUEST__INIT;
    uint64_t limit = UINT32_MAX;
    uint64_t offset = 0;

    if (context_number(context, "limit", 1, UINT32_MAX, &limit, error) < 0 ||
        context_number(context, "offset", 0, UINT32_MAX, &offset, error) < 0)
        return -1;

    request.label_selector = listing_selector(context);
    request.workspace_scope = listing_scope(context);
    if (sandbox_list(context, &request, offset + limit, sandboxes, error) < 0)
        return -1;

    size_t skipped = MIN(offset, sandboxes->count);
    sandboxes->items += skipped;
    sandboxes->count -= skipped;
    return 0;
}

static int
run_list(struct context *context, struct error *error)
{
    bool everywhere = options_has(&context->options, "all-workspaces");
    bool ids = options_has(&context->options, "ids");
    struct sandboxes sandboxes;

    if (select_sandboxes(context, &sandboxes, error) < 0)
        return -1;

    if (context->format != FORMAT_TABLE) {
        json_t *documents = json_array();

        for (size_t i = 0; i < sandboxes.count; i++)
            json_array_append_new(documents, sandbox_document(context, sandboxes.items[i]));
        return document_print(documents, context->format, stdout, error);
    }

    if (ids || options_has(&context->options, "names"))
        print_words(sandboxes, ids, everywhere);
    else
        print_list(context, sandboxes, everywhere);
    return 0;
}

static const struct flag list_flags[] = {
    SELECTOR_FLAGS,
    { "all-workspaces", 0, NULL, NULL, "Those of every workspace" },
    { "names", 0, NULL, NULL, "Print only names, one a line" },
    { "ids", 0, NULL, NULL, "Print only ids, one a line" },
    { "limit", 0, "N", NULL, "At most this many; by default, all" },
    { "offset", 0, "N", NULL, "Skip this many first" },
    { 0 },
};

const struct command sandbox_list_command = {
    .name = "list",
    .summary = "List sandboxes",
    .examples = TEXTS("sandbox list", "sandbox list --selector team=blue --names"),
    .flags = list_flags,
    .conflicts = TEXTS("ids names output"),
    .has_output = true,
    .run = run_list,
};
