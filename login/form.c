#include "login/form.h"

#include <ctype.h>

#include "base/text.h"
#include "drivers/http.h"

const char *
form_encode(struct arena *arena, const struct form_field *fields)
{
    struct strings pairs = { 0 };

    for (const struct form_field *field = fields; field->name != NULL; field++) {
        if (!text_empty(field->value))
            strings_add(
                &pairs, arena,
                arena_printf(arena, "%s=%s", field->name, http_escape(arena, field->value)));
    }
    return text_join(arena, pairs.items, pairs.count, "&");
}

static const char *
decode(struct arena *arena, const char *encoded)
{
    char *text = arena_alloc(arena, strlen(encoded) + 1, 1), *out = text;

    for (const char *at = encoded; *at != '\0'; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
            at += 2;
        } else {
            *out++ = (char)(*at == '+' ? ' ' : *at);
        }
    }
    return text;
}

const char *
form_value(struct arena *arena, const char *form, const char *name)
{
    struct strings pairs = text_split(arena, form, '&');

    for (size_t i = 0; i < pairs.count; i++) {
        const char *rest = text_after(pairs.items[i], name);

        if (rest != NULL && *rest == '=')
            return decode(arena, rest + 1);
    }
    return "";
}
