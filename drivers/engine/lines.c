#include "drivers/engine/lines.h"

#include <endian.h>
#include <string.h>

struct log_header {
    uint8_t stream[4];
    uint32_t size; /* big-endian */
};

const char *
lines_take(struct buffer *text)
{
    uint8_t *line = text->data;
    uint8_t *end = text->size > 0 ? memchr(line, '\n', text->size) : NULL;

    if (end == NULL)
        return NULL;

    *end = '\0';
    if (end > line && end[-1] == '\r')
        end[-1] = '\0';
    buffer_consume(text, (size_t)(end - line) + 1);
    return (const char *)line;
}

void
lines_from_log(struct buffer *text, struct slice log)
{
    struct log_header header;

    for (size_t at = 0; log.size - at >= sizeof(header);) {
        memcpy(&header, log.data + at, sizeof(header));
        at += sizeof(header);

        size_t size = MIN(be32toh(header.size), log.size - at);
        buffer_append(text, log.data + at, size);
        at += size;
    }
}
