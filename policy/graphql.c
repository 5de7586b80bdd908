#include "policy/graphql.h"

#include "base/table.h"
#include "base/text.h"
#include "policy/graphql_token.h"

/* An operation or a fragment. */
struct definition {
    struct graphql_operation operation;
    struct strings spreads;
};

struct parser {
    struct arena *arena;
    const char *document;
    struct token token;
    size_t n_names;
    struct error *error;

    struct table operations;
    struct table fragments;
    struct definition *last_operation;
    size_t n_operations;
};

static int
refuse(const struct parser *parser, const char *why)
{
    if (parser->token.kind == TOKEN_BAD)
        why = "has a bad or ambiguous string, comment, number or character";
    return error_set(parser->error, ERROR_INVALID_ARGUMENT, "the GraphQL document %s at byte %td",
                     why, parser->token.text - parser->document);
}

static void
advance(struct parser *parser)
{
    parser->token = graphql_token(parser->token.text + parser->token.length);
}

static bool
is_at(const struct parser *parser, const char *text)
{
    return parser->token.length == strlen(text) &&
           memcmp(parser->token.text, text, parser->token.length) == 0;
}

static bool
take(struct parser *parser, const char *text)
{
    if (!is_at(parser, text))
        return false;
    advance(parser);
    return true;
}

/* `name` may be NULL. */
static int
take_name(struct parser *parser, const char **name)
{
    if (parser->token.kind != TOKEN_NAME)
        return refuse(parser, "lacks a name");
    if (parser->token.length > GRAPHQL_MAX_NAME_LENGTH)
        return refuse(parser, "has too long a name");

    if (name != NULL)
        *name = arena_copy(parser->arena, parser->token.text, parser->token.length);
    advance(parser);
    return 0;
}

static int
count_name(struct parser *parser)
{
    if (++parser->n_names > GRAPHQL_MAX_NAMES)
        return refuse(parser, "has too many definitions and root fields");
    return 0;
}

/* Passes over all from this bracket to its partner, if the next token is that bracket. */
static int
skip_brackets(struct parser *parser, const char *bracket)
{
    static const char opening[] = "([{", closing[] = ")]}";
    char awaited[GRAPHQL_MAX_DEPTH];
    size_t depth = 0;

    if (!is_at(parser, bracket))
        return 0;

    do {
        if (parser->token.kind == TOKEN_END || parser->token.kind == TOKEN_BAD)
            return refuse(parser, "leaves a bracket open");

        char first = *parser->token.text;
        const char *opened = strchr(opening, first);
        if (opened != NULL && depth == GRAPHQL_MAX_DEPTH)
            return refuse(parser, "is nested too deeply");
        if (opened != NULL)
            awaited[depth++] = closing[opened - opening];
        else if (strchr(closing, first) != NULL && (depth == 0 || awaited[--depth] != first))
            return refuse(parser, "closes the wrong bracket");
        advance(parser);
    } while (depth > 0);
    return 0;
}

/* A field counts even if @skip or @include might leave it out. */
static int
skip_directives(struct parser *parser)
{
    while (take(parser, "@")) {
        if (take_name(parser, NULL) < 0 || skip_brackets(parser, "(") < 0)
            return -1;
    }
    return 0;
}

static int
read_field(struct parser *parser, struct definition *definition)
{
    const char *name = "";

    if (take_name(parser, &name) < 0 || (take(parser, ":") && take_name(parser, &name) < 0))
        return -1;
    strings_add(&definition->operation.fields, parser->arena, name);

    if (skip_brackets(parser, "(") < 0 || skip_directives(parser) < 0)
        return -1;
    return skip_brackets(parser, "{");
}

static int
open_selection(struct parser *parser)
{
    if (skip_directives(parser) < 0)
        return -1;
    return take(parser, "{") ? 0 : refuse(parser, "lacks a {");
}

/* What follows three dots. Returns 1 for an inline fragment, whose selection is then open. */
static int
read_spread(struct parser *parser, struct definition *definition)
{
    const char *name = "";

    if (parser->token.kind == TOKEN_NAME && !is_at(parser, "on")) {
        if (take_name(parser, &name) < 0)
            return -1;
        strings_add(&definition->spreads, parser->arena, name);
        return skip_directives(parser);
    }

    if (take(parser, "on") && take_name(parser, NULL) < 0)
        return -1;
    return open_selection(parser) < 0 ? -1 : 1;
}

static int
read_root(struct parser *parser, struct definition *definition)
{
    if (open_selection(parser) < 0)
        return -1;

    for (int depth = 1; depth > 0;) {
        if (take(parser, "}")) {
            depth--;
            continue;
        }
        if (count_name(parser) < 0)
            return -1;

        int opened =
            take(parser, "...") ? read_spread(parser, definition) : read_field(parser, definition);
        if (opened < 0)
            return -1;
        depth += opened;
    }
    return 0;
}

static int
read_fragment_head(struct parser *parser, struct graphql_operation *fragment)
{
    if (take_name(parser, &fragment->name) < 0)
        return -1;
    return take(parser, "on") ? take_name(parser, NULL) : refuse(parser, "lacks \"on\"");
}

static int
read_operation_head(struct parser *parser, struct graphql_operation *operation)
{
    if (is_at(parser, "{"))
        return 0;
    if (!is_at(parser, "query") && !is_at(parser, "mutation") && !is_at(parser, "subscription"))
        return refuse(parser, "has neither an operation nor a fragment");

    if (take_name(parser, &operation->type) < 0 ||
        (parser->token.kind == TOKEN_NAME && take_name(parser, &operation->name) < 0))
        return -1;
    return skip_brackets(parser, "(");
}

static int
read_definition(struct parser *parser)
{
    struct definition *definition = arena_new(parser->arena, struct definition);
    struct graphql_operation *operation = &definition->operation;

    *operation = (struct graphql_operation){ .type = "query", .name = "" };
    if (parser->token.kind == TOKEN_STRING)
        advance(parser); /* its description */

    bool is_fragment = take(parser, "fragment");
    if (count_name(parser) < 0 ||
        (is_fragment ? read_fragment_head : read_operation_head)(parser, operation) < 0)
        return -1;

    if (table_put(is_fragment ? &parser->fragments : &parser->operations, operation->name,
                  definition) != NULL)
        return refuse(parser, "defines a name for the second time");
    if (!is_fragment) {
        parser->last_operation = definition;
        parser->n_operations++;
    }
    return read_root(parser, definition);
}

static struct definition *
choose(const struct parser *parser, const char *name)
{
    struct definition *named = table_get(&parser->operations, name);

    if (text_empty(name) && parser->n_operations == 1)
        return parser->last_operation;
    if (!text_empty(name) && named != NULL)
        return named;

    error_set(parser->error, ERROR_INVALID_ARGUMENT,
              "the GraphQL document has %zu operations, and operationName names none of them",
              parser->n_operations);
    return NULL;
}

/* Moves what fragments select to the operation. One is empty after that, so a cycle ends. */
static int
spread_fragments(const struct parser *parser, struct definition *chosen)
{
    for (size_t i = 0; i < chosen->spreads.count; i++) {
        struct definition *fragment = table_get(&parser->fragments, chosen->spreads.items[i]);

        if (fragment == NULL)
            return error_set(parser->error, ERROR_INVALID_ARGUMENT,
                             "the GraphQL document lacks the fragment %.100s",
                             chosen->spreads.items[i]);

        const struct strings *fields = &fragment->operation.fields;
        for (size_t j = 0; j < fields->count; j++)
            strings_add(&chosen->operation.fields, parser->arena, fields->items[j]);
        for (size_t j = 0; j < fragment->spreads.count; j++)
            strings_add(&chosen->spreads, parser->arena, fragment->spreads.items[j]);
        *fragment = (struct definition){ 0 };
    }
    return 0;
}

static int
read_document(struct parser *parser, const char *name, struct graphql_operation *operation)
{
    while (parser->token.kind != TOKEN_END) {
        if (read_definition(parser) < 0)
            return -1;
    }

    struct definition *chosen = choose(parser, name);
    if (chosen == NULL || spread_fragments(parser, chosen) < 0)
        return -1;
    if (chosen->operation.fields.count == 0)
        return error_set(parser->error, ERROR_INVALID_ARGUMENT,
                         "the GraphQL operation selects no field");

    *operation = chosen->operation;
    return 0;
}

int
graphql_read(struct arena *arena, const char *document, const char *name,
             struct graphql_operation *operation, struct error *error)
{
    struct parser parser = {
        .arena = arena,
        .document = document,
        .token = graphql_token(text_unmarked(document)),
        .error = error,
    };

    if (!text_is_utf8(document, strlen(document)))
        return error_set(error, ERROR_INVALID_ARGUMENT, "the GraphQL document is not UTF-8");

    int result = read_document(&parser, name, operation);
    table_free(&parser.operations, NULL);
    table_free(&parser.fragments, NULL);
    return result;
}
