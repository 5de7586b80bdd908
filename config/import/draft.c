#include "config/import/draft.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "config/gateway.h"

static const char *
in_yaml(struct arena *arena, const char *text)
{
    cleanup_buffer struct buffer quoted = { 0 };
    bool is_plain = isdigit((uint8_t)*text) || !yaml_needs_quotes(text) ||
                    text_equal(text, "true") || text_equal(text, "false");

    for (const char *next = text; *next != '\0'; next++) {
        is_plain = is_plain && (isalnum((uint8_t)*next) || strchr("/._-", *next) != NULL);
        buffer_append(&quoted, next, 1);
        if (*next == '\'')
            buffer_append(&quoted, next, 1);
    }
    return is_plain ? text : arena_printf(arena, "'%s'", buffer_text(&quoted));
}

static int
add_line(struct draft *draft, const char *setting, const char *value, struct error *error)
{
    const char *start = arena_printf(draft->arena, "%s: ", setting);
    const char *line = arena_printf(draft->arena, "%s%s", start, value);

    /* YAML would read a line break as a space. */
    if (!text_equal(line, text_escaped(draft->arena, line)))
        return error_set(error, ERROR_INVALID_ARGUMENT, "the value has a control character");

    for (size_t i = 0; i < draft->lines.count; i++) {
        if (text_equal(draft->lines.items[i], line))
            return 0;
        if (text_after(draft->lines.items[i], start) != NULL)
            return error_set(error, ERROR_ALREADY_EXISTS, "another key has set %s", setting);
    }

    /* The error's place is in no file that the user has. */
    struct error refusal;
    if (gateway_config_check(line, false, &refusal) < 0) {
        const char *cause = strstr(refusal.message, start);

        return error_set(error, refusal.code, "%s", cause != NULL ? cause : refusal.message);
    }

    strings_add(&draft->lines, draft->arena, line);
    return 0;
}

int
draft_put(struct draft *draft, const char *setting, const char *text, struct error *error)
{
    return add_line(draft, setting, in_yaml(draft->arena, text), error);
}

int
draft_put_list(struct draft *draft, const char *setting, const struct strings *items,
               struct error *error)
{
    cleanup_buffer struct buffer list = { 0 };

    buffer_append_text(&list, "[");
    for (size_t i = 0; i < items->count; i++)
        buffer_printf(&list, "%s%s", i > 0 ? ", " : "", in_yaml(draft->arena, items->items[i]));
    buffer_append_text(&list, "]");
    return add_line(draft, setting, buffer_text(&list), error);
}

static void
report(struct draft *draft, struct strings *list, const struct yaml_node *node, const char *text)
{
    struct error error;

    yaml_error(node, &error, "%s", text);
    strings_add(list, draft->arena, arena_strdup(draft->arena, error.message));
}

void
draft_leave_out(struct draft *draft, const struct yaml_node *node, const char *reason)
{
    if (node->first == NULL || (node->kind == YAML_LIST && node->first->kind != YAML_MAP)) {
        report(draft, &draft->left_out, node, reason);
        return;
    }
    for (const struct yaml_node *member = node->first; member != NULL; member = member->next)
        draft_leave_out(draft, member, reason);
}

void
draft_remark(struct draft *draft, const struct yaml_node *node, const char *text)
{
    report(draft, &draft->remarks, node, text);
}
