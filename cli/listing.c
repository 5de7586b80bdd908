#include "cli/listing.h"

#include "base/text.h"

#define PAGE_SIZE_WANTED 1000

const struct flag listing_flags[] = { LISTING_FLAGS, { 0 } };

static void *
member(const ProtobufCMessage *message, const char *name)
{
    return (char *)message +
           protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name)->offset;
}

/* Appends a pointer for each item, until there are `wanted` or no more. */
static int
fetch(struct context *context, struct method method, ProtobufCMessage *request, uint64_t wanted,
      struct buffer *items, struct error *error)
{
    const ProtobufCFieldDescriptor *field = &method.reply->fields[0];
    const char **token = member(request, "page_token");

    do {
        uint64_t missing = wanted - items->size / sizeof(void *);

        *(int32_t *)member(request, "page_size") = (int32_t)MIN(missing, PAGE_SIZE_WANTED);
        const ProtobufCMessage *page = context_call(context, method, request, error);
        if (page == NULL)
            return -1;

        size_t count = *(const size_t *)((const char *)page + field->quantifier_offset);
        buffer_append(items, *(void **)member(page, field->name),
                      MIN(count, missing) * sizeof(void *));
        *token = *(const char **)member(page, "next_page_token");
    } while (!text_empty(*token) && items->size / sizeof(void *) < wanted);
    return 0;
}

static bool
is_everywhere(const struct context *context)
{
    return options_has(&context->options, "all-workspaces");
}

static void
print_name(const struct context *context, const ObjectMeta *metadata)
{
    if (is_everywhere(context))
        output_text(stdout, STYLE_PLAIN, "%s/", metadata->workspace);
    output_line(stdout, STYLE_PLAIN, "%s", metadata->name);
}

static void
print_items(struct context *context, const struct listing *listing, const void *const *items,
            size_t count)
{
    if (listing->print != NULL) {
        for (size_t i = 0; i < count; i++)
            listing->print(items[i]);
        return;
    }

    struct arena *arena = &context->arena;
    bool shows_workspace = listing->metadata != NULL && is_everywhere(context);
    struct grid grid = grid_start(
        arena, arena_printf(arena, "%s%s", shows_workspace ? "WORKSPACE," : "", listing->titles));

    for (size_t i = 0; i < count; i++) {
        if (shows_workspace)
            grid_add(&grid, STYLE_PLAIN, listing->metadata(items[i])->workspace);
        listing->row(&grid, items[i]);
    }
    grid_print(&grid, stdout);
}

int
listing_print(struct context *context, const struct listing *listing, ProtobufCMessage *request,
              struct error *error)
{
    cleanup_buffer struct buffer found = { 0 };
    uint64_t limit = UINT32_MAX, offset = 0;

    if (context_number(context, "limit", 1, UINT32_MAX, &limit, error) < 0 ||
        context_number(context, "offset", 0, UINT32_MAX, &offset, error) < 0 ||
        fetch(context, listing->method, request, offset + limit, &found, error) < 0)
        return -1;

    const void *const *items = (const void *)found.data;
    size_t count = found.size / sizeof(void *);

    if (context->format != FORMAT_TABLE) {
        json_t *documents = json_array();

        for (size_t i = offset; i < count; i++)
            json_array_append_new(documents, listing->document(context, items[i]));
        return document_print(documents, context->format, stdout, error);
    }

    if (listing->metadata != NULL && options_has(&context->options, "names")) {
        for (size_t i = offset; i < count; i++)
            print_name(context, listing->metadata(items[i]));
    } else if (offset < count) {
        print_items(context, listing, items + offset, count - offset);
    } else {
        output_line(stdout, STYLE_PLAIN, "%s", listing->none);
    }
    return 0;
}

const char *
listing_selector(const struct context *context)
{
    const char *selector = options_get(&context->options, "selector");

    if (selector == NULL)
        selector = options_get(&context->options, "label-selector");
    return selector == NULL ? "" : selector;
}

WorkspaceSelector *
listing_scope(struct context *context)
{
    WorkspaceSelector *scope = context_scope(context);

    if (is_everywhere(context)) {
        scope->selection_case = WORKSPACE_SELECTOR__SELECTION_ALL_WORKSPACES;
        scope->all_workspaces = wire_new(&context->arena, &all_workspaces__descriptor);
    }
    return scope;
}
