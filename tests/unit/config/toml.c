#include "config/import/toml.h"
#include "base/buffer.h"
#include "base/text.h"
#include "tests/unit/unit.h"

static struct arena arena;

static void
describe(const struct yaml_node *node, struct buffer *out)
{
    if (node->kind == YAML_SCALAR) {
        buffer_printf(out, node->quoted ? "<%s>" : "%s", node->text);
        return;
    }

    buffer_append_text(out, node->kind == YAML_MAP ? "{" : "[");
    for (const struct yaml_node *member = node->first; member != NULL; member = member->next) {
        if (member->key != NULL)
            buffer_printf(out, "%s:", member->key);
        describe(member, out);
        buffer_append_text(out, member->next != NULL ? "," : "");
    }
    buffer_append_text(out, node->kind == YAML_MAP ? "}" : "]");
}

/* The tree, with <> around strings, or the error. */
static const char *
read_back(const char *text)
{
    cleanup_buffer struct buffer out = { 0 };
    struct error error;
    const struct yaml_node *root = toml_parse(&arena, "t", text, strlen(text), &error);

    if (root == NULL)
        return arena_strdup(&arena, error.message);
    describe(root, &out);
    return arena_strdup(&arena, buffer_text(&out));
}

TEST(each_way_to_write_a_value_is_read)
{
    static const char *const cases[][2] = {
        { "", "{}" },
        { "\xef\xbb\xbf# note\r\n\r\n a\t= true # note\r\n", "{a:true}" },
        { "a = [+1_000, 0xff, 0o17, 0b11, -0]", "{a:[1000,255,15,3,0]}" },
        { "a = [1.5e3, -inf, 1979-05-27 07:32:00Z]", "{a:[1.5e3,-inf,1979-05-27 07:32:00Z]}" },
        { "a = ['\\n#', \"\\t\\u00e9\\\"\", '']", "{a:[<\\n#>,<\t\xc3\xa9\">,<>]}" },
        { "a = \"\"\"\nb\\\n   c\r\nd\"\"\"\"", "{a:<bc\nd\">}" },
        { "a = [\n  1, # one\n  [],\n]", "{a:[1,[]]}" },
        { "a . 'b.c' = {d.e = 1, f = {}}", "{a:{b.c:{d:{e:1},f:{}}}}" },
        { "[a.b]\nc = 1\n[a]\nd = 2", "{a:{b:{c:1},d:2}}" },
        { "[[a]]\n[a.b]\nc = 1\n[[a]]", "{a:[{b:{c:1}},{}]}" },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_TEXT(read_back(cases[i][0]), cases[i][1]);
}

TEST(a_mistake_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        { "a = 1\na = 2", "t:2: \"a\" is already defined, on line 1" },
        { "[a]\n[a]", "t:2: \"a\" is already defined" },
        { "a = {}\n[a.b]", "t:2: \"a\" is already defined" },
        { "a = []\n[[a]]", "t:2: \"a\" is already defined" },
        { "a.b = 1\n[a]", "t:2: \"a\" is already defined" },
        { "\na: 1", "t:2: expected = after the key" },
        { "a = docker", "t:1: expected a value" },
        { "a =\xc2\xa0true", "no-break space" },
        { "a = 01", "t:1: expected a value" },
        { "a = 1 b = 2", "t:1: expected the end of the line" },
        { "a = 'b\nc = 1", "t:1: a string has no closing quote" },
        { "a = [1\nb = 2", "t:2: expected a comma, or ] to close what line 1 opens" },
        { "a = \"C:\\dir\"", "t:1: a backslash starts no valid escape" },
        { "a = \"\\u0000\"", "t:1: a backslash starts no valid escape" },
        { "a = 9223372036854775808", "t:1: a number does not fit" },
        { "[a", "t:1: expected ] after" },
        { "a = '\xe9'", "not in UTF-8" },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_CONTAINS(read_back(cases[i][0]), cases[i][1]);
}

TEST(depth_and_count_have_limits)
{
    cleanup_buffer struct buffer deep = { 0 };
    cleanup_buffer struct buffer wide = { 0 };

    buffer_append_text(&deep, "a = ");
    buffer_append_text(&wide, "a = [");
    for (size_t i = 0; i < TOML_MAX_NODES; i++) {
        buffer_append_text(&deep, "[");
        buffer_append_text(&wide, "'',");
    }
    ASSERT_CONTAINS(read_back(buffer_text(&deep)), "over the limit");
    ASSERT_CONTAINS(read_back(buffer_text(&wide)), "over the limit");
}

TEST(any_text_survives_being_escaped)
{
    static const char *const pieces[][2] = {
        { "a", "a" },    { " ", " " },     { "#", "#" },     { "'", "'" },
        { "\\n", "\n" }, { "\\\\", "\\" }, { "\\\"", "\"" }, { "\\U0001F600", "\xf0\x9f\x98\x80" },
    };

    for (int round = 0; round < 500; round++) {
        const char *quotes = unit_random(2) ? "\"" : "\"\"\"";
        const char *written = "", *meant = "";

        for (size_t left = unit_random(8); left > 0; left--) {
            const char *const *piece = pieces[unit_random(COUNT(pieces))];

            written = arena_printf(&arena, "%s%s", written, piece[0]);
            meant = arena_printf(&arena, "%s%s", meant, piece[1]);
        }
        ASSERT_TEXT(read_back(arena_printf(&arena, "a = %s%s%s", quotes, written, quotes)),
                    arena_printf(&arena, "{a:<%s>}", meant));
    }
}
