#include "supervisor/sftp/packet.h"

#include <limits.h>
#include <string.h>

#define HAS_EXTENSIONS 0x80000000

static struct slice
take(struct sftp_reader *reader, size_t size)
{
    struct slice taken = { reader->rest.data, size };

    if (size > reader->rest.size) {
        reader->failed = true;
        return (struct slice){ (const uint8_t *)"", 0 };
    }

    reader->rest = (struct slice){ taken.data + size, reader->rest.size - size };
    return taken;
}

static uint64_t
number_of(struct slice bytes)
{
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.size; i++)
        value = value << CHAR_BIT | bytes.data[i];
    return value;
}

uint64_t
sftp_take_number(struct sftp_reader *reader, size_t size)
{
    return number_of(take(reader, size));
}

static uint32_t
take_word(struct sftp_reader *reader)
{
    return (uint32_t)sftp_take_number(reader, 4);
}

static struct slice
take_string(struct sftp_reader *reader)
{
    return take(reader, take_word(reader));
}

const char *
sftp_take_text(struct sftp_reader *reader, struct arena *arena)
{
    struct slice bytes = take_string(reader);

    if (memchr(bytes.data, '\0', bytes.size) != NULL)
        reader->failed = true;
    return arena_copy(arena, bytes.data, bytes.size);
}

static uint32_t
take_handle(struct sftp_reader *reader)
{
    struct slice bytes = take_string(reader);

    return bytes.size == 4 ? (uint32_t)number_of(bytes) : UINT32_MAX;
}

static struct sftp_attributes
take_attributes(struct sftp_reader *reader)
{
    struct sftp_attributes attributes = { .present = take_word(reader) };

    if (attributes.present & SFTP_HAS_SIZE)
        attributes.size = sftp_take_number(reader, 8);
    if (attributes.present & SFTP_HAS_OWNER) {
        attributes.user = take_word(reader);
        attributes.group = take_word(reader);
    }
    if (attributes.present & SFTP_HAS_MODE)
        attributes.mode = take_word(reader);
    if (attributes.present & SFTP_HAS_TIMES) {
        attributes.accessed = take_word(reader);
        attributes.modified = take_word(reader);
    }

    uint32_t pairs = attributes.present & HAS_EXTENSIONS ? take_word(reader) : 0;
    for (; pairs > 0 && !reader->failed; pairs--) {
        take_string(reader);
        take_string(reader);
    }
    return attributes;
}

bool
sftp_parse(struct sftp_reader *reader, const char *letters, struct sftp_request *request,
           struct arena *arena)
{
    for (const char *letter = letters; *letter != '\0'; letter++) {
        if (*letter == 'p')
            request->path = sftp_take_text(reader, arena);
        else if (*letter == 'q')
            request->second_path = sftp_take_text(reader, arena);
        else if (*letter == 'h')
            request->handle = take_handle(reader);
        else if (*letter == 'n')
            request->number = take_word(reader);
        else if (*letter == 'o')
            request->offset = sftp_take_number(reader, 8);
        else if (*letter == 'd')
            request->data = take_string(reader);
        else
            request->attributes = take_attributes(reader);
    }
    return !reader->failed;
}

static void
store(uint8_t *bytes, uint64_t value, size_t size)
{
    for (; size > 0; size--, value >>= CHAR_BIT)
        bytes[size - 1] = (uint8_t)value;
}

void
sftp_put_number(struct buffer *output, uint64_t value, size_t size)
{
    store(buffer_reserve(output, size), value, size);
    buffer_commit(output, size);
}

void
sftp_set_number(struct buffer *output, size_t position, size_t value)
{
    store(output->data + position, value, 4);
}

void
sftp_put_text(struct buffer *output, const char *text)
{
    sftp_put_number(output, strlen(text), 4);
    buffer_append_text(output, text);
}

void
sftp_put_attributes(struct buffer *output, const struct stat *status)
{
    sftp_put_number(output, SFTP_HAS_SIZE | SFTP_HAS_OWNER | SFTP_HAS_MODE | SFTP_HAS_TIMES, 4);
    sftp_put_number(output, (uint64_t)status->st_size, 8);
    sftp_put_number(output, status->st_uid, 4);
    sftp_put_number(output, status->st_gid, 4);
    sftp_put_number(output, status->st_mode, 4);
    sftp_put_number(output, (uint64_t)status->st_atime, 4);
    sftp_put_number(output, (uint64_t)status->st_mtime, 4);
}
