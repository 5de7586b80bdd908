/* Libraries: gateway */
#include <assert.h>

#include "base/text.h"
#include "gateway/audit/redact.h"
#include "gateway/audit/rows.h"

/* The input is tried as a stored row, and as lines that are a command's words and its secrets. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_row row = { .name = "00000000000000000100", .body = { data, size } };
    const struct store_rows rows = { &row, 1 };

    (void)rows_read_head(rows, &arena);
    assert(rows_restore_head(rows, &arena)->last >= 100);

    struct strings lines = text_split(&arena, arena_copy(&arena, data, size), '\n');
    const char *shown = redact(row.body, size * 3 / 4, &lines, &arena);

    assert(text_is_utf8(shown, strlen(shown)));
    (void)redact_stdin_is_script(lines.items, lines.count);
    return 0;
}
