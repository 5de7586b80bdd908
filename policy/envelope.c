#include "policy/envelope.h"

#include <ctype.h>

#include "base/text.h"

json_t *
envelope_parse(struct slice text, struct error *error)
{
    json_error_t fault;
    json_t *value =
        json_loadb(text.size > 0 ? (const char *)text.data : "", text.size,
                   JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);

    if (value == NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "%s at byte %d",
                  json_error_code(&fault) == json_error_duplicate_key
                      ? "its JSON has a key for the second time"
                      : "it is not a JSON object or array in UTF-8",
                  fault.position);
    return value;
}

/* The next character in lower case. Four outside ASCII have a case that is inside it. */
static int
take_folded(const char **text)
{
    static const struct {
        const char *spelling;
        char letter;
    } strays[] = {
        { "\xc4\xb0", 'i' },
        { "\xc4\xb1", 'i' },
        { "\xc5\xbf", 's' },
        { "\xe2\x84\xaa", 'k' },
    };

    for (size_t i = 0; i < COUNT(strays); i++) {
        const char *rest = text_after(*text, strays[i].spelling);

        if (rest != NULL) {
            *text = rest;
            return strays[i].letter;
        }
    }
    return tolower((uint8_t) * (*text)++);
}

static bool
folds_to(const char *key, const char *name)
{
    for (; *name != '\0'; name++) {
        if (take_folded(&key) != tolower((uint8_t)*name))
            return false;
    }
    return *key == '\0';
}

int
envelope_member(json_t *object, const char *name, json_t **member, struct error *error)
{
    const char *key;
    json_t *value;

    *member = NULL;
    json_object_foreach(object, key, value) {
        if (text_equal(key, name))
            *member = json_is_null(value) ? NULL : value;
        else if (folds_to(key, name))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "some servers would take its key \"%s\" for \"%s\"", key, name);
    }
    return 0;
}

int
envelope_text(json_t *object, const char *name, const char **text, struct error *error)
{
    json_t *member;

    if (envelope_member(object, name, &member, error) < 0)
        return -1;

    *text = json_string_value(member);
    if (member != NULL && (*text == NULL || strlen(*text) != json_string_length(member)))
        return error_set(error, ERROR_INVALID_ARGUMENT, "its \"%s\" is not a string, or has a NUL",
                         name);
    return 0;
}
