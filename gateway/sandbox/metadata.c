#include "gateway/sandbox/metadata.h"

#include <ctype.h>

#include "base/random.h"
#include "base/text.h"

#define MAX_LABEL_WORD 63
#define MAX_SELECTOR_LENGTH (32 * KIB)

int
metadata_check_name(const char *field, const char *name, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    if (text_empty(name) || strlen(name) > METADATA_MAX_NAME)
        return error_invalid(error, field, "must be 1 to %d bytes long", METADATA_MAX_NAME);

    /* Names go into tables, file names and command lines. */
    if (name[0] == '-' || name[0] == '.' || strpbrk(name, "/\\ ") != NULL ||
        !text_equal(text_escaped(&arena, name), name))
        return error_invalid(error, field,
                             "\"%s\" may not start with - or ., or hold a slash, a space or a "
                             "control character",
                             name);
    return 0;
}

/* Any character outside ASCII counts as a letter. */
static bool
is_letter_or_digit(char byte)
{
    return isalnum((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

static bool
is_word(const char *text, size_t length, size_t most)
{
    if (length == 0 || length > most || !is_letter_or_digit(text[0]) ||
        !is_letter_or_digit(text[length - 1]))
        return false;

    for (size_t i = 0; i < length; i++) {
        if (!is_letter_or_digit(text[i]) && strchr("-_.", text[i]) == NULL)
            return false;
    }
    return true;
}

static int
check_key(const char *field, const char *key, struct error *error)
{
    const char *slash = strchr(key, '/');
    const char *name = slash == NULL ? key : slash + 1;

    if (!is_word(name, strlen(name), MAX_LABEL_WORD) ||
        (slash != NULL && !is_word(key, (size_t)(slash - key), METADATA_MAX_NAME)))
        return error_invalid(error, field,
                             "the key \"%.256s\" is not NAME or PREFIX/NAME, of up to %d letters, "
                             "digits and inner - _ .",
                             key, MAX_LABEL_WORD);
    return 0;
}

static int
check_keys(const char *field, struct map_entry *const *entries, size_t count, struct error *error)
{
    if (count > METADATA_MAX_ENTRIES)
        return error_invalid(error, field, "%zu entries are over the limit of %d", count,
                             METADATA_MAX_ENTRIES);
    for (size_t i = 0; i < count; i++) {
        if (check_key(field, entries[i]->key, error) < 0)
            return -1;
    }
    return 0;
}

int
metadata_check_labels(struct map_entry *const *labels, size_t count, struct error *error)
{
    if (check_keys("labels", labels, count, error) < 0)
        return -1;

    for (size_t i = 0; i < count; i++) {
        const char *value = labels[i]->value;

        if (!text_empty(value) && !is_word(value, strlen(value), MAX_LABEL_WORD))
            return error_invalid(error, "labels",
                                 "the value of %s, \"%.256s\", is not up to %d letters, digits and "
                                 "inner - _ .",
                                 labels[i]->key, value, MAX_LABEL_WORD);
    }
    return 0;
}

int
metadata_check_annotations(struct map_entry *const *annotations, size_t count, struct error *error)
{
    if (check_keys("annotations", annotations, count, error) < 0)
        return -1;

    for (size_t i = 0; i < count; i++) {
        if (strlen(annotations[i]->value) > METADATA_MAX_ANNOTATION)
            return error_invalid(error, "annotations", "the value of %s is longer than %zu bytes",
                                 annotations[i]->key, METADATA_MAX_ANNOTATION);
    }
    return 0;
}

char *
metadata_make_name(struct arena *arena, bool numbered)
{
    /* Each word has at most six letters. */
    static const char *const adjectives[] = {
        "amber", "bold",  "brisk", "calm",  "clear", "coral",  "deep",  "eager",
        "fair",  "fleet", "glad",  "hardy", "jade",  "keen",   "lucid", "merry",
        "misty", "noble", "pale",  "quiet", "rosy",  "silver", "sunny", "swift",
    };
    static const char *const creatures[] = {
        "auk",   "bass",   "clam",   "conch",  "cowrie", "crab",  "eel",    "gull",
        "heron", "limpet", "marlin", "mussel", "orca",   "otter", "oyster", "petrel",
        "prawn", "puffin", "ray",    "seal",   "squid",  "tern",  "urchin", "whelk",
    };
    uint32_t random[3];

    random_bytes(random, sizeof(random));
    char *name = arena_printf(arena, "%s-%s", adjectives[random[0] % COUNT(adjectives)],
                              creatures[random[1] % COUNT(creatures)]);
    return numbered ? arena_printf(arena, "%s-%u", name, random[2] % 100000) : name;
}

static int
parse_term(struct selector_term *term, struct arena *arena, const char *text, struct error *error)
{
    struct strings sides = text_split(arena, text, '=');

    if (sides.count != 2 && (sides.count != 3 || !text_empty(sides.items[1])))
        return error_invalid(error, "label_selector", "\"%.256s\" is not key=value or key!=value",
                             text);

    size_t length = strlen(sides.items[0]);
    term->negated = sides.count == 2 && text_ends_with(sides.items[0], "!");
    if (term->negated)
        length--;
    while (length > 0 && sides.items[0][length - 1] == ' ')
        length--;

    term->key = arena_copy(arena, sides.items[0], length);
    term->value = sides.items[sides.count - 1];
    return check_key("label_selector", term->key, error);
}

int
selector_parse(struct selector *selector, struct arena *arena, const char *text,
               struct error *error)
{
    if (strlen(text) > MAX_SELECTOR_LENGTH)
        return error_invalid(error, "label_selector", "longer than %zu bytes", MAX_SELECTOR_LENGTH);

    struct strings terms = text_split(arena, text, ',');
    selector->count = 0;
    for (size_t i = 0; i < terms.count; i++) {
        if (text_empty(terms.items[i]))
            continue;
        if (selector->count == SELECTOR_MAX_TERMS)
            return error_invalid(error, "label_selector", "more than %d terms", SELECTOR_MAX_TERMS);
        if (parse_term(&selector->terms[selector->count++], arena, terms.items[i], error) < 0)
            return -1;
    }
    return 0;
}

bool
selector_matches(const struct selector *selector, struct map_entry *const *labels, size_t count)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct selector_term *term = &selector->terms[i];
        const char *value = map_get(labels, count, term->key);

        if ((value != NULL && text_equal(value, term->value)) == term->negated)
            return false;
    }
    return true;
}
