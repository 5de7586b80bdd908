/* Libraries: drivers */
#include <assert.h>
#include <string.h>

#include "base/base64.h"
#include "drivers/engine/address.h"
#include "drivers/engine/lines.h"

/* A container's log, cut into lines, each of which is then read as an address and as base64. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer text = { 0 };
    cleanup_buffer struct buffer bytes = { 0 };
    struct engine_address address;
    struct error error;

    lines_from_log(&text, (struct slice){ data, size });
    assert(text.size <= size);

    for (const char *line; (line = lines_take(&text)) != NULL;) {
        assert(strchr(line, '\n') == NULL);
        (void)engine_address_parse(&address, line, "", (struct engine_tls){ 0 }, &error);
        (void)base64_decode(&bytes, line);
    }
    return 0;
}
