/* Libraries: policy */
#include "policy/command_pattern.h"

#include <assert.h>
#include <stdint.h>

#include "base/text.h"
#include "policy/simple_command.h"

/* A pattern, a NUL, and a line of shell. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *pattern = arena_copy(&arena, data, size);
    const char *line = pattern + MIN(size, strlen(pattern) + 1);
    const char *const command[] = { "sh", "-c", line };
    struct simple_command simple;
    struct error error;

    bool is_simple = simple_command_parse(line, &arena, &simple);
    if (is_simple && strpbrk(line, "'\"\\") == NULL)
        assert(strpbrk(line, ";&|<>()$`") == NULL);
    if (command_patterns_check(&pattern, 1, &error) == 0)
        assert(command_patterns_match(&pattern, 1, command, COUNT(command)) == NULL || is_simple);

    const char *shown = simple_command_quote(command, COUNT(command), &arena);
    assert(text_equal(shown, text_escaped(&arena, shown)));
    return 0;
}
