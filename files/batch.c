#include "files/batch.h"

#include <endian.h>

#include "base/text.h"

/* A batch with less room than this is sent, so that few small files are cut in two. */
#define LEAST_ROOM (16 * KIB)
#define MAX_TEXT (256 * KIB)

void
batcher_free(struct batcher *batcher)
{
    arena_free(&batcher->arena);
    free(take_pointer(&batcher->data));
}

void
batcher_flush(struct batcher *batcher)
{
    FileBatch batch = FILE_BATCH__INIT;

    batch.entries = batcher->entries;
    batch.n_entries = batcher->count;
    if (batcher->count > 0 && !batcher->stopped)
        batcher->stopped = !batcher->emit(batcher->context, &batch);

    arena_free(&batcher->arena);
    batcher->count = batcher->text_size = batcher->data_size = 0;
}

static const char *
keep_text(struct batcher *batcher, const char *text)
{
    size_t size = strlen(text);
    const char *kept = text_is_utf8(text, size) ? arena_copy(&batcher->arena, text, size)
                                                : text_escaped(&batcher->arena, text);

    batcher->text_size += strlen(kept);
    return kept;
}

FileEntry *
batcher_add(struct batcher *batcher, const char *path)
{
    if (batcher->count == BATCH_MAX_ENTRIES || batcher->text_size > MAX_TEXT ||
        batcher->data_size > BATCH_CHUNK - LEAST_ROOM)
        batcher_flush(batcher);

    FileEntry *entry = arena_new(&batcher->arena, FileEntry);
    file_entry__init(entry);
    entry->path = keep_text(batcher, path);
    batcher->entries[batcher->count++] = entry;
    return entry;
}

void
batcher_set_target(struct batcher *batcher, FileEntry *entry, const char *link_target)
{
    entry->link_target = keep_text(batcher, link_target);
}

ssize_t
batcher_read(struct batcher *batcher, int fd, uint64_t most)
{
    if (batcher->data == NULL)
        batcher->data = xmalloc(BATCH_CHUNK);

    uint8_t *room = batcher->data + batcher->data_size;
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, MIN(most, BATCH_CHUNK - batcher->data_size)));
    if (got > 0) {
        batcher->entries[batcher->count - 1]->data = (ProtobufCBinaryData){ (size_t)got, room };
        batcher->data_size += (size_t)got;
    }
    return got;
}

static const char *
name_failure(int number)
{
    switch (number) {
    case ENOENT:
        return "file_not_found";
    case EACCES:
    case EPERM:
    case EROFS:
    case EBUSY:
        return "permission_denied";
    case EISDIR:
        return "is_directory";
    case EINVAL:
    case EEXIST:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ENXIO:
        return "invalid_path";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "no_space";
    default:
        return "io_error";
    }
}

void
batcher_fail(struct batcher *batcher, const char *path, int number, const char *message)
{
    FileEntry *entry = batcher_add(batcher, path);

    entry->error = name_failure(number);
    entry->message = keep_text(batcher, message == NULL ? strerror(number) : message);
}

static int
check_size(size_t size, struct error *error)
{
    if (size <= BATCH_MAX_SIZE)
        return 0;
    return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                     "a message has %zu bytes of file entries, and the limit is %zu MiB; send "
                     "files in pieces of %zu KiB",
                     size, BATCH_MAX_SIZE / MIB, BATCH_CHUNK / KIB);
}

int
batch_pack(const FileBatch *batch, struct buffer *output, struct error *error)
{
    size_t size = protobuf_c_message_get_packed_size(&batch->base);
    uint32_t prefix = htobe32((uint32_t)size);

    if (check_size(size, error) < 0)
        return -1;

    uint8_t *room = buffer_reserve(output, sizeof(prefix) + size);
    memcpy(room, &prefix, sizeof(prefix));
    wire_pack_into(batch, room + sizeof(prefix), size);
    buffer_commit(output, sizeof(prefix) + size);
    return 0;
}

int
batch_unpack(struct buffer *input, struct arena *arena, FileBatch **batch, struct error *error)
{
    uint32_t prefix;

    if (input->size < sizeof(prefix))
        return 0;
    memcpy(&prefix, input->data, sizeof(prefix));

    struct slice bytes = { input->data + sizeof(prefix), be32toh(prefix) };
    if (check_size(bytes.size, error) < 0)
        return -1;
    if (input->size - sizeof(prefix) < bytes.size)
        return 0;

    *batch = wire_unpack(&file_batch__descriptor, bytes, arena, error);
    buffer_consume(input, sizeof(prefix) + bytes.size);
    return *batch == NULL ? -1 : 1;
}

bool
batch_path_is_plain(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");

        if (length <= 2 && strspn(path, ".") == length)
            return false;
        if (path[length] == '\0')
            return true;
        path += length + 1;
    }
}
