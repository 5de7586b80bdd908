#include "http/http1.h"

static void
write_field(struct buffer *output, const char *name, const char *value)
{
    buffer_append_text(output, name);
    buffer_append_text(output, ": ");
    buffer_append_text(output, value);
    buffer_append_text(output, "\r\n");
}

static void
write_fields(struct buffer *output, const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        write_field(output, fields->items[i].name, fields->items[i].value);
}

static void
write_connection(struct buffer *output, const struct head *head)
{
    if (head->upgrade != NULL) {
        write_field(output, "Upgrade", head->upgrade);
        write_field(output, "Connection", "Upgrade");
    } else if (head->closes) {
        write_field(output, "Connection", "close");
    } else if (head->is_version_1_0) {
        write_field(output, "Connection", "keep-alive");
    }

    if (head->takes_trailers) {
        write_field(output, "TE", "trailers");
        write_field(output, "Connection", "TE");
    }
}

void
http1_write_head(struct buffer *output, const struct head *head)
{
    if (head->status != 0)
        buffer_printf(output, "HTTP/1.1 %u %s\r\n", head->status, head->reason);
    else
        buffer_printf(output, "%s %s HTTP/1.1\r\n", head->method, head->target);

    if (head->status == 0 && head->authority != NULL)
        write_field(output, "Host", head->authority);
    write_fields(output, &head->fields);

    if (head->chunked)
        write_field(output, "Transfer-Encoding", "chunked");
    else if (head->length != LENGTH_UNKNOWN)
        buffer_printf(output, "Content-Length: %jd\r\n", (intmax_t)head->length);

    write_connection(output, head);
    buffer_append_text(output, "\r\n");
}

void
http1_write_chunk_start(struct buffer *output, size_t size)
{
    buffer_printf(output, "%zx\r\n", size);
}

void
http1_write_chunk_end(struct buffer *output)
{
    buffer_append_text(output, "\r\n");
}

void
http1_write_last_chunk(struct buffer *output, const struct fields *trailers)
{
    http1_write_chunk_start(output, 0);
    write_fields(output, trailers);
    http1_write_chunk_end(output);
}
