#include "cli/output.h"

#include "cli/document.h"
#include "tests/unit/unit.h"

TEST(columns_line_up_whatever_is_in_them)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_free char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct grid grid = grid_start(&arena, "NAME,PHASE");

    grid_add(&grid, STYLE_PLAIN, "日本é");
    grid_add(&grid, STYLE_GOOD, "Ready");
    grid_add(&grid, STYLE_PLAIN, "\033[2J");
    grid_add(&grid, STYLE_BAD, "a\nb");
    grid_print(&grid, out);
    (void)fclose(out);

    ASSERT_TEXT(text, "NAME     PHASE\n"
                      "日本é    Ready\n"
                      "\\x1b[2J  a\\x0ab\n");
}

TEST(text_stays_text_in_yaml)
{
    cleanup_free char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct error error;
    json_t *document = json_pack("{s[ssssib]}", "no", "007", "null", "", "a: b", 7, 1);

    document_put_text(document, "broken", "a\xff");
    document_put_text(document, "absent", NULL);
    CU_ASSERT(document_print(document, FORMAT_YAML, out, &error) == 0);
    (void)fclose(out);

    ASSERT_TEXT(text, "\"no\":\n- \"007\"\n- \"null\"\n- \"\"\n- 'a: b'\n- 7\n- true\n"
                      "broken: a\\xff\nabsent: null\n");
}
