#include "bridge/record.h"

#include <endian.h>
#include <string.h>

#define GREETING "\nnacre bridge 1\n"
#define GREETING_SIZE (sizeof(GREETING) - 1)
#define SESSION_SIZE sizeof(struct record_session)
#define HEADER_SIZE 12
#define OVERHEAD (HEADER_SIZE + SESSION_SIZE)

void
record_pad(struct buffer *output)
{
    size_t size = RECORD_MAX_PAYLOAD + 2 * OVERHEAD;

    memset(buffer_reserve(output, size), 0, size);
    buffer_commit(output, size);
}

void
record_greet(struct buffer *output, const struct record_session *session)
{
    buffer_append(output, GREETING, GREETING_SIZE);
    buffer_append(output, session, SESSION_SIZE);
}

bool
record_find_greeting(struct buffer *input, struct record_session *session)
{
    size_t whole = GREETING_SIZE + SESSION_SIZE;

    if (input->size < whole)
        return false;

    const uint8_t *found = memmem(input->data, input->size - SESSION_SIZE, GREETING, GREETING_SIZE);
    if (found == NULL) {
        buffer_consume(input, input->size - whole + 1);
        return false;
    }

    memcpy(session, found + GREETING_SIZE, SESSION_SIZE);
    buffer_consume(input, (size_t)(found - input->data) + whole);
    return true;
}

uint8_t *
record_reserve(struct buffer *output)
{
    return buffer_reserve(output, OVERHEAD + RECORD_MAX_PAYLOAD) + HEADER_SIZE;
}

void
record_commit(struct buffer *output, const struct record_session *session,
              const struct record *record)
{
    uint8_t *start = output->data + output->size;
    size_t size = record->payload.size;
    uint32_t type_and_size = htobe32((uint32_t)record->type << 24 | (uint32_t)size);
    uint64_t channel = htobe64(record->channel);

    memcpy(start, &type_and_size, sizeof(type_and_size));
    memcpy(start + sizeof(type_and_size), &channel, sizeof(channel));
    memcpy(start + HEADER_SIZE + size, session, SESSION_SIZE);
    buffer_commit(output, OVERHEAD + size);
}

void
record_put(struct buffer *output, const struct record_session *session, const struct record *record)
{
    uint8_t *room = buffer_reserve(output, OVERHEAD + record->payload.size);

    if (record->payload.size > 0)
        memcpy(room + HEADER_SIZE, record->payload.data, record->payload.size);
    record_commit(output, session, record);
}

int
record_take(struct buffer *input, const struct record_session *session, struct record *record,
            struct error *error)
{
    const uint8_t *start = input->data;
    uint32_t type_and_size;
    uint64_t channel;

    if (input->size < HEADER_SIZE)
        return 0;

    memcpy(&type_and_size, start, sizeof(type_and_size));
    memcpy(&channel, start + sizeof(type_and_size), sizeof(channel));
    size_t size = be32toh(type_and_size) & 0xffffff;
    if (size > RECORD_MAX_PAYLOAD)
        return error_set(error, ERROR_DATA_LOSS, "a record of %zu bytes is over the limit", size);
    if (input->size < OVERHEAD + size)
        return 0;

    *record = (struct record){ start[0], be64toh(channel), { start + HEADER_SIZE, size } };
    bool is_ours = memcmp(start + HEADER_SIZE + size, session, SESSION_SIZE) == 0;

    buffer_consume(input, OVERHEAD + size);
    return is_ours ? 1 : error_set(error, ERROR_DATA_LOSS, "a record is not of this session");
}
