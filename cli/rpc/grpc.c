#include "cli/rpc/grpc.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

uint8_t *
grpc_append_message(struct buffer *output, size_t size)
{
    uint8_t *prefix = buffer_reserve(output, GRPC_PREFIX_SIZE + size);
    uint32_t length = htonl((uint32_t)size);

    prefix[0] = 0;
    memcpy(prefix + 1, &length, sizeof length);
    buffer_commit(output, GRPC_PREFIX_SIZE + size);
    return prefix + GRPC_PREFIX_SIZE;
}

int
grpc_peek_message(const struct buffer *input, struct slice *message, struct error *error)
{
    uint32_t length;

    if (input->size < GRPC_PREFIX_SIZE)
        return 0;
    memcpy(&length, input->data + 1, sizeof length);
    size_t size = ntohl(length);

    if (input->data[0] != 0)
        return error_set(error, ERROR_INTERNAL, "the gateway compressed a message unasked");
    if (size > GRPC_MAX_MESSAGE)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway sent a message of %zu bytes; the limit is %zu MiB", size,
                         GRPC_MAX_MESSAGE / MIB);
    if (input->size - GRPC_PREFIX_SIZE < size)
        return 0;

    *message = (struct slice){ input->data + GRPC_PREFIX_SIZE, size };
    return 1;
}

enum error_code
grpc_decode_status(struct slice value)
{
    unsigned code = 0;

    for (size_t i = 0; i < value.size; i++) {
        if (!isdigit(value.data[i]))
            return ERROR_UNKNOWN;
        code = code * 10 + (value.data[i] - '0');
        if (code > ERROR_UNAUTHENTICATED)
            return ERROR_UNKNOWN;
    }
    return value.size == 0 ? ERROR_UNKNOWN : (enum error_code)code;
}

/* 0 for a broken escape and for an escaped NUL, both of which stay as they were written. */
static uint8_t
escaped_byte(const uint8_t *data, size_t size)
{
    if (size < 3 || data[0] != '%' || !isxdigit(data[1]) || !isxdigit(data[2]))
        return 0;

    char digits[] = { (char)data[1], (char)data[2], '\0' };
    return (uint8_t)strtoul(digits, NULL, 16);
}

void
grpc_decode_message(char *text, size_t size, struct slice value)
{
    size_t length = 0;

    for (size_t i = 0; i < value.size && length + 1 < size;) {
        uint8_t byte = escaped_byte(value.data + i, value.size - i);

        text[length++] = (char)(byte != 0 ? byte : value.data[i]);
        i += byte != 0 ? 3 : 1;
    }
    text[length] = '\0';
}
