#include "base/yaml_tree.h"
#include "base/buffer.h"
#include "base/text.h"
#include "tests/unit/unit.h"

static struct arena arena;
static struct error error;

static const struct yaml_node *
parse_bytes(const void *text, size_t size)
{
    arena_free(&arena);
    error = (struct error){ 0 };
    return yaml_tree_parse(&arena, "f.yaml", text, size, &error);
}

static const struct yaml_node *
parse(const char *text)
{
    return parse_bytes(text, strlen(text));
}

TEST(nodes_know_their_line_and_their_quoting)
{
    const struct yaml_node *root = parse("a: 1\n# note\nb: '1'\nc:\nd: 'null'\ne: !!str 2\n");

    CU_ASSERT_EQUAL_FATAL(root->count, 5);
    CU_ASSERT(!yaml_get(root, "a")->quoted && yaml_get(root, "b")->quoted);
    CU_ASSERT(yaml_get(root, "e")->quoted);
    CU_ASSERT_EQUAL(yaml_get(root, "b")->line, 3);
    CU_ASSERT_EQUAL(yaml_get(root, "c")->kind, YAML_NULL);
    CU_ASSERT_EQUAL(yaml_get(root, "d")->kind, YAML_SCALAR);
    CU_ASSERT_PTR_NULL(yaml_get(yaml_get(root, "absent"), "deeper"));
}

TEST(line_ends_marks_and_encodings_read_alike)
{
    static const char little[] = "\xff\xfek\0:\0 \0v\0\r\0\n", big[] = "\xfe\xff\0k\0:\0 \0v";

    ASSERT_TEXT(yaml_get(parse("\xef\xbb\xbfj: u\r\nk: v\r\n"), "k")->text, "v");
    ASSERT_TEXT(yaml_get(parse("---\nk: v\n---\n"), "k")->text, "v");
    ASSERT_TEXT(yaml_get(parse_bytes(little, sizeof(little)), "k")->text, "v");
    ASSERT_TEXT(yaml_get(parse_bytes(big, sizeof(big) - 1), "k")->text, "v");
    CU_ASSERT_EQUAL(parse("# nothing\n")->kind, YAML_NULL);
    CU_ASSERT_EQUAL(parse_bytes(NULL, 0)->kind, YAML_NULL);
}

TEST(own_keys_beat_merged_ones_and_earlier_sources_beat_later_ones)
{
    const struct yaml_node *root = parse("a: &a {x: a, y: a}\nb: &b {y: b, z: b}\n"
                                         "c: {<<: [*a, *b], x: c, '<<': text}\n");
    const struct yaml_node *merged = yaml_get(root, "c");

    CU_ASSERT_EQUAL_FATAL(merged->count, 4);
    ASSERT_TEXT(yaml_get(merged, "x")->text, "c");
    ASSERT_TEXT(yaml_get(merged, "y")->text, "a");
    ASSERT_TEXT(yaml_get(merged, "z")->text, "b");
    ASSERT_TEXT(yaml_get(root, "a")->key, "a");
}

TEST(what_is_ambiguous_or_broken_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        { "a: 1\nb: 2\n'a': 3\n", "f.yaml:3: the key \"a\" is already on line 1" },
        { "<<: {}\n<<: {}\n", "f.yaml:2: the key \"<<\" is already" },
        { "a: 1\n---\nb: 2\n", "f.yaml:2: a second document" },
        { "a: \"x\\0y\"\n", "f.yaml:1: text cannot contain a NUL" },
        { "a: !secret x\n", "f.yaml:1: the tag !secret" },
        { "a: !!set {}\n", "f.yaml:1: the tag !!set" },
        { "a: &a [*a]\n", "f.yaml:1: no anchor &a" },
        { "[a]: 1\n", "f.yaml:1: a key must be text" },
        { "<<: 1\n", "f.yaml:1: << takes a map" },
        { "k:\xc2\xa0v\nj: 1\n", "line 1 has a no-break space" },
        { "a:\n\tb: 1\n", "not tabs" },
        { "a: 1\nb: caf\xe9 x\n", "f.yaml:2: invalid trailing UTF-8" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_PTR_NULL(parse(cases[i][0]));
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
    CU_ASSERT_PTR_NULL(parse_bytes("a: 1\nb: \0\n", 10));
    ASSERT_CONTAINS(error.message, "f.yaml:2: control characters");
}

TEST(an_alias_bomb_is_refused)
{
    cleanup_buffer struct buffer text = { 0 };

    buffer_append_text(&text, "- &n0 x\n");
    for (int i = 0; i < 40; i++)
        buffer_printf(&text, "- &n%d [*n%d, *n%d]\n", i + 1, i, i);
    CU_ASSERT_PTR_NULL(parse(buffer_text(&text)));
    ASSERT_CONTAINS(error.message, "250000 values");

    buffer_free(&text);
    buffer_printf(&text, "[&long %01000000d, *long, *long, *long, *long]", 0);
    CU_ASSERT_PTR_NULL(parse(buffer_text(&text)));
    ASSERT_CONTAINS(error.message, "4194304 bytes");
}

TEST(depth_is_limited_through_aliases_too)
{
    cleanup_buffer struct buffer text = { 0 };
    char brackets[10000];

    CU_ASSERT_PTR_NULL(parse_bytes(memset(brackets, '[', sizeof(brackets)), sizeof(brackets)));
    ASSERT_CONTAINS(error.message, "nested deeper");

    buffer_append_text(&text, "- &n0 x\n");
    for (int i = 0; i < YAML_MAX_DEPTH; i++)
        buffer_printf(&text, "- &n%d [*n%d]\n", i + 1, i);
    CU_ASSERT_PTR_NULL(parse(buffer_text(&text)));
    ASSERT_CONTAINS(error.message, "nested deeper");
}

TEST(accessors_name_the_line_and_the_path)
{
    static const char *const known[] = { "port", "mode" }, *const modes[] = { "enforce", "audit" };
    const struct yaml_node *root =
        parse("list:\n- {}\n- port: http\n  mode: yes\n  prot:\n  - 1\n");
    const struct yaml_node *item = yaml_get(root, "list")->first->next;
    uint64_t number;
    size_t index;
    bool flag;

    CU_ASSERT_EQUAL(yaml_number(yaml_get(item, "port"), 1, 9, &number, &error), -1);
    ASSERT_TEXT(error.message,
                "f.yaml:3: list[1].port: \"http\" is not a whole number from 1 to 9");
    ASSERT_TEXT(error.field, "list[1].port");
    CU_ASSERT_EQUAL(yaml_choice(yaml_get(item, "mode"), modes, 2, &index, &error), -1);
    ASSERT_CONTAINS(error.message, "is not one of: enforce, audit");
    CU_ASSERT_EQUAL(yaml_bool(yaml_get(item, "mode"), &flag, &error), -1);
    CU_ASSERT_EQUAL(yaml_expect(item, YAML_LIST, &error), -1);
    ASSERT_CONTAINS(error.message, "expected a list, found a map");
    CU_ASSERT_EQUAL(yaml_check_keys(item, known, 2, &error), -1);
    ASSERT_TEXT(error.message, "f.yaml:5: list[1].prot: unknown key; did you mean \"port\"?");
}
