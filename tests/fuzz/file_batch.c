/* Libraries: files */
#include <assert.h>

#include "base/text.h"
#include "files/batch.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer input = { 0 };
    cleanup_arena struct arena arena = { 0 };
    FileBatch *batch;
    struct error error;

    buffer_append(&input, data, size);
    while (batch_unpack(&input, &arena, &batch, &error) > 0) {
        for (size_t i = 0; i < batch->n_entries; i++) {
            const char *padded = arena_printf(&arena, "/%s/", batch->entries[i]->path);
            bool strays = strstr(padded, "//") || strstr(padded, "/./") || strstr(padded, "/../");

            assert(batch_path_is_plain(batch->entries[i]->path) == !strays);
        }
    }
    return 0;
}
