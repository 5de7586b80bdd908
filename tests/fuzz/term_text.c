/* Libraries: cli */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "cli/term/cells.h"
#include "cli/term/traffic.h"

#define ROOM 7

static void
check_rows(const char *text)
{
    cleanup_arena struct arena arena = { 0 };
    const char *visible = cells_visible(&arena, text);

    assert(text_equal(visible, text_escaped(&arena, visible)));
    for (size_t size; *visible != '\0'; visible += size) {
        size = cells_wrap(visible, ROOM);
        assert(size > 0 && text_is_utf8(visible, size));
        assert(cells_width(arena_copy(&arena, visible, size)) <= ROOM);
    }
}

int
LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    cells_use_utf8();
    return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *line = arena_copy(&arena, data, size);
    struct traffic traffic;

    check_rows(line);
    if (traffic_parse(line, &arena, &traffic))
        assert(strstr(line, traffic.verdict) != NULL && strstr(line, traffic.program) != NULL);
    return 0;
}
