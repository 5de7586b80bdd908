/* Libraries: policy */
#include "policy/graphql.h"

#include <assert.h>
#include <stdint.h>

#include "base/text.h"

/* An operation that is written out from what was understood must be understood the same. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *document = arena_copy(&arena, data, size);
    struct graphql_operation first, second;
    struct error error;

    if (graphql_read(&arena, document, "", &first, &error) < 0 &&
        graphql_read(&arena, document, "A", &first, &error) < 0)
        return 0;

    const char *fields = text_join(&arena, first.fields.items, first.fields.count, " ");
    const char *plain = arena_printf(&arena, "%s %s { %s }", first.type, first.name, fields);

    assert(graphql_read(&arena, plain, first.name, &second, &error) == 0);
    assert(text_equal(first.type, second.type) && text_equal(first.name, second.name));
    assert(text_equal(fields, text_join(&arena, second.fields.items, second.fields.count, " ")));
    return 0;
}
