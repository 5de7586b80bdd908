#include "policy/graphql.h"

#include "base/buffer.h"
#include "base/text.h"
#include "tests/unit/policy/fixture.h"

/* "TYPE NAME: FIELDS", or the error. */
static const char *
reading(const char *document, const char *name)
{
    struct graphql_operation operation;
    struct error error;

    if (graphql_read(&fixture_arena, document, name, &operation, &error) < 0)
        return arena_strdup(&fixture_arena, error.message);
    return arena_printf(
        &fixture_arena, "%s %s: %s", operation.type, operation.name,
        text_join(&fixture_arena, operation.fields.items, operation.fields.count, " "));
}

TEST(root_fields_are_found_behind_aliases_and_fragments)
{
    static const char *const documents[][2] = {
        { BYTE_ORDER_MARK "{ a { b } # c\r\n , d }", "query : a d" },
        { "mutation M($a: [In!] = [{b: -1.5e3}]) @live { ok: drop(a: $a) @skip(if: true) }",
          "mutation M: drop" },
        { "{ ...F ... on Query { b ... @x { c } } } fragment F on Query { a ...G } "
          "fragment G on Query { d ...F } fragment Unused on Query { e }",
          "query : b c a d" },
        { "{ a(b: \") c \\\" #\") d(e: \"\"\" \" ) f \\\"\"\" \"\"\", g: \"\") h }",
          "query : a d h" },
        { "\"About it\" subscription query { on: fragment }", "subscription query: fragment" },
    };

    for (size_t i = 0; i < COUNT(documents); i++)
        ASSERT_TEXT(reading(documents[i][0], ""), documents[i][1]);
}

TEST(the_name_chooses_among_operations)
{
    const char *document = "query A { a } mutation B { b }";

    ASSERT_TEXT(reading(document, "B"), "mutation B: b");
    ASSERT_CONTAINS(reading(document, ""), "names none of them");
    ASSERT_CONTAINS(reading(document, "b"), "names none of them");
    ASSERT_CONTAINS(reading("{ a } mutation B { b }", ""), "names none of them");
}

TEST(what_servers_might_read_otherwise_is_refused)
{
    static const char *const documents[][2] = {
        { "query A { a } mutation A { b }", "second time" },
        { "{ ...F } fragment F on Q { a } fragment F on Q { b }", "second time" },
        { "{ ...F }", "lacks the fragment F" },
        { "{ a # \r b \n }", "ambiguous" },
        { "{ a # \xe2\x80\xa8 b \n }", "ambiguous" },
        { "{ a(b: \"\"\" \\\\\"\"\") c(d: \"\"\") }", "ambiguous" },
        { "{ a(b: \"\"\" \"\"\"\") c(d: \") }", "ambiguous" },
        { "{ a(b: \"\\u\") c(d: \"\") }", "ambiguous" },
        { "{ a(b: \"\n\") }", "ambiguous" },
        { "{ a(b: 1c) }", "ambiguous" },
        { "{ a(b: [) ] }", "wrong bracket" },
        { "{ a { b }", "lacks a name" },
        { "{ }", "selects no field" },
        { "type Query { a: Int }", "neither an operation nor a fragment" },
        { "{ a \xff }", "not UTF-8" },
    };

    for (size_t i = 0; i < COUNT(documents); i++)
        ASSERT_CONTAINS(reading(documents[i][0], ""), documents[i][1]);
}

TEST(depth_and_width_have_limits)
{
    cleanup_buffer struct buffer deep = { 0 };
    cleanup_buffer struct buffer wide = { 0 };

    buffer_append_text(&wide, "{");
    for (size_t i = 0; i < GRAPHQL_MAX_NAMES; i++) {
        buffer_append_text(&deep, "{a");
        buffer_append_text(&wide, "...{");
    }
    ASSERT_CONTAINS(reading(buffer_text(&deep), ""), "nested too deeply");
    ASSERT_CONTAINS(reading(buffer_text(&wide), ""), "too many");
}
