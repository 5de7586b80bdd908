#include "files/batch.h"

#include <endian.h>

#include "base/text.h"

/* A batch with less room than this is sent, so that few small files are cut in two. */
#define LEAST_ROOM (16 * KIB)
#define MAX_TEXT (256 * KIB)

struct prefix {
    uint32_t head_size;
    uint32_t tail_size;
};

void
batcher_free(struct batcher *batcher)
{
    arena_free(&batcher->arena);
    free(take_pointer(&batcher->data));
}

static FileBatch
gathered(struct batcher *batcher)
{
    FileBatch batch = FILE_BATCH__INIT;

    batch.entries = batcher->entries;
    batch.n_entries = batcher->count;
    return batch;
}

static void
start_afresh(struct batcher *batcher)
{
    arena_free(&batcher->arena);
    batcher->count = batcher->text_size = batcher->data_size = 0;
}

void
batcher_flush(struct batcher *batcher)
{
    FileBatch batch = gathered(batcher);

    if (batcher->count > 0 && !batcher->stopped)
        batcher->stopped = !batcher->emit(batcher->context, &batch);
    start_afresh(batcher);
}

int
batcher_flush_from(struct batcher *batcher, int fd)
{
    FileBatch batch = gathered(batcher);

    batcher->entries[batcher->count - 1]->data.len = BATCH_CHUNK;
    int result = batcher->emit_from(batcher->context, &batch, fd);

    batcher->stopped = result < 0;
    start_afresh(batcher);
    return MAX(result, 0);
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

static ProtobufCBinaryData *
last_data(const FileBatch *batch)
{
    return batch->n_entries == 0 ? NULL : &batch->entries[batch->n_entries - 1]->data;
}

int
batch_pack(const FileBatch *batch, struct buffer *output, struct slice *tail, struct error *error)
{
    ProtobufCBinaryData *data = last_data(batch), kept = { 0 };

    if (check_size(protobuf_c_message_get_packed_size(&batch->base), error) < 0)
        return -1;

    if (data != NULL) {
        kept = *data;
        *data = (ProtobufCBinaryData){ 0 };
    }

    size_t size = protobuf_c_message_get_packed_size(&batch->base);
    struct prefix prefix = { htobe32((uint32_t)size), htobe32((uint32_t)kept.len) };
    buffer_append(output, &prefix, sizeof(prefix));
    wire_pack_into(batch, buffer_reserve(output, size), size);
    buffer_commit(output, size);

    if (data != NULL)
        *data = kept;
    *tail = (struct slice){ kept.data, kept.len };
    return 0;
}

size_t
batch_wanted(const struct buffer *input)
{
    struct prefix prefix;

    if (input->size < sizeof(prefix))
        return sizeof(prefix) - input->size;

    memcpy(&prefix, input->data, sizeof(prefix));
    return 2 * sizeof(prefix) + be32toh(prefix.head_size) + be32toh(prefix.tail_size) - input->size;
}

int
batch_unpack(struct buffer *input, struct arena *arena, FileBatch **batch, struct error *error)
{
    struct prefix prefix;

    if (input->size < sizeof(prefix))
        return 0;
    memcpy(&prefix, input->data, sizeof(prefix));

    struct slice head = { input->data + sizeof(prefix), be32toh(prefix.head_size) };
    size_t tail_size = be32toh(prefix.tail_size), size = head.size + tail_size;
    if (check_size(size, error) < 0)
        return -1;
    if (input->size - sizeof(prefix) < size)
        return 0;

    ProtobufCBinaryData tail = { tail_size, input->data + sizeof(prefix) + head.size };
    *batch = wire_unpack(&file_batch__descriptor, head, arena, error);
    buffer_consume(input, sizeof(prefix) + size);
    if (*batch == NULL)
        return -1;

    ProtobufCBinaryData *data = last_data(*batch);
    if (data == NULL && tail.len > 0)
        return error_set(error, ERROR_DATA_LOSS, "a batch has data but no entry");
    if (data != NULL)
        *data = tail;
    return 1;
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
