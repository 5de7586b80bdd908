#include "cli/approval.h"

#include "base/base64.h"
#include "base/text.h"
#include "policy/simple_command.h"

static const HeldCommand *
held_of(const Approval *approval)
{
    static const HeldCommand nothing = HELD_COMMAND__INIT;

    return approval->held == NULL ? &nothing : approval->held;
}

/* The margin tells a line in which \x1b stands for a byte from one that just says so. */
static void
describe_input_line(const uint8_t *bytes, size_t size, approval_field *give, void *state)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer shown = { 0 };
    const char *line = arena_copy(&arena, bytes, size);

    for (const char *piece = line; piece <= line + size; piece += strlen(piece) + 1)
        buffer_printf(&shown, "%s%s", piece == line ? "" : "\\x00", text_escaped(&arena, piece));
    give(state, shown.size == size ? "|" : "!", STYLE_PLAIN, buffer_text(&shown));
}

static void
describe_input(const HeldCommand *held, approval_field *give, void *state)
{
    cleanup_free char *amount = xasprintf("%zu bytes", held->stdin.len);

    if (held->stdin.len > 0)
        give(state, "Input", STYLE_PLAIN, amount);

    for (size_t start = 0; start < held->stdin.len;) {
        const uint8_t *line = held->stdin.data + start;
        const uint8_t *end = memchr(line, '\n', held->stdin.len - start);
        size_t size = end == NULL ? held->stdin.len - start : (size_t)(end - line);

        describe_input_line(line, size, give, state);
        start += size + 1;
    }
    if (held->streamed)
        give(state, "Streamed", STYLE_BUSY, "its caller, an admin, may send more input unseen");
}

void
approval_describe(const Approval *approval, approval_field *give, void *state)
{
    cleanup_arena struct arena arena = { 0 };
    const HeldCommand *held = held_of(approval);

    give(state, "Sandbox", STYLE_PLAIN,
         arena_printf(&arena, "%s, in workspace %s", held->sandbox, held->workspace));
    if (!text_empty(held->image))
        give(state, "Image", STYLE_PLAIN, held->image);
    give(state, "Caller", STYLE_PLAIN, held->caller);
    give(state, "Expires", STYLE_PLAIN,
         arena_printf(&arena, "%s UTC", output_time(&arena, approval->expiration_time)));
    give(state, "Folder", STYLE_PLAIN, simple_command_quote(&held->workdir, 1, &arena));
    for (size_t i = 0; i < held->n_environment; i++)
        give(state, "Variable", STYLE_PLAIN,
             simple_command_quote(&held->environment[i], 1, &arena));
    if (held->tty)
        give(state, "Terminal", STYLE_PLAIN, "yes");

    give(state, held->main_process ? "Main process" : "Command", STYLE_BOLD,
         simple_command_quote(held->command, held->n_command, &arena));
    describe_input(held, give, state);
}

static void
print_field(UNUSED void *state, const char *label, enum style style, const char *text)
{
    if (strlen(label) == 1)
        output_line(stdout, style, "    %s %s", label, text);
    else
        output_field(label, style, "%s", text);
}

void
approval_print(const void *item)
{
    const Approval *approval = item;

    output_line(stdout, STYLE_HEADING, "Request %s", approval->id);
    approval_describe(approval, print_field, NULL);
    (void)putchar('\n');
}

static json_t *
environment_document(const HeldCommand *held)
{
    cleanup_arena struct arena arena = { 0 };
    json_t *object = json_object();

    for (size_t i = 0; i < held->n_environment; i++) {
        const char *variable = held->environment[i];
        const char *sign = strchrnul(variable, '=');

        document_put_text(object, arena_copy(&arena, variable, (size_t)(sign - variable)),
                          sign + (*sign == '='));
    }
    return object;
}

static void
put_input(json_t *document, ProtobufCBinaryData input)
{
    cleanup_buffer struct buffer digits = { 0 };
    json_t *text = json_stringn(input.len == 0 ? "" : (const char *)input.data, input.len);

    if (text != NULL && strlen(json_string_value(text)) == input.len) {
        json_object_set_new(document, "stdin", text);
        return;
    }

    json_decref(text);
    base64_encode(&digits, input.data, input.len, BASE64_STANDARD);
    document_put_text(document, "stdin", NULL);
    document_put_text(document, "stdin_base64", buffer_text(&digits));
}

json_t *
approval_document(UNUSED struct context *context, const void *item)
{
    cleanup_arena struct arena arena = { 0 };
    const Approval *approval = item;
    const HeldCommand *held = held_of(approval);
    json_t *document = json_object();

    document_put_text(document, "id", approval->id);
    document_put_text(document, "workspace", held->workspace);
    document_put_text(document, "sandbox", held->sandbox);
    document_put_text(document, "sandbox_id", held->sandbox_id);
    document_put_text(document, "image", text_empty(held->image) ? NULL : held->image);
    document_put_text(document, "caller", held->caller);
    document_put_texts(document, "command", held->command, held->n_command);
    document_put_text(document, "workdir", held->workdir);
    json_object_set_new(document, "environment", environment_document(held));
    put_input(document, held->stdin);
    json_object_set_new(document, "streamed", json_boolean(held->streamed));
    json_object_set_new(document, "tty", json_boolean(held->tty));
    json_object_set_new(document, "main_process", json_boolean(held->main_process));
    document_put_text(document, "created_at", output_time(&arena, approval->created_time));
    document_put_text(document, "expires_at", output_time(&arena, approval->expiration_time));
    return document;
}
