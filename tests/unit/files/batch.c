#include "files/batch.h"

#include "tests/unit/unit.h"

static struct error error;

static bool
pack(void *context, const FileBatch *batch)
{
    struct slice tail;

    CU_ASSERT(protobuf_c_message_get_packed_size(&batch->base) < MIB);
    CU_ASSERT_FATAL(batch_pack(batch, context, &tail, &error) == 0);
    buffer_append(context, tail.data, tail.size);
    return true;
}

TEST(batches_survive_being_cut_anywhere)
{
    cleanup_buffer struct buffer packed = { 0 };
    cleanup_buffer struct buffer input = { 0 };
    cleanup_batcher struct batcher batcher = { .emit = pack, .context = &packed };
    char path[4000] = "";
    uint8_t data[] = "0123456";
    size_t sent = 3000, received = 0;

    for (size_t i = 0; i < sent; i++) {
        memset(path, 'a', sizeof(path));
        path[unit_random(i < sent / 2 ? 5 : sizeof(path))] = '\0';
        FileEntry *entry = batcher_add(&batcher, path);
        entry->size = i;
        entry->data = (ProtobufCBinaryData){ i % sizeof(data), data };
    }
    batcher_flush(&batcher);

    while (packed.size > 0) {
        cleanup_arena struct arena arena = { 0 };
        size_t most = (size_t)1 << unit_random(16);
        size_t size = 1 + unit_random(MIN(packed.size, most));
        FileBatch *batch;

        buffer_append(&input, packed.data, size);
        buffer_consume(&packed, size);
        while (batch_unpack(&input, &arena, &batch, &error) > 0) {
            for (size_t i = 0; i < batch->n_entries; i++) {
                ProtobufCBinaryData got = batch->entries[i]->data;

                CU_ASSERT(got.len == received % sizeof(data));
                CU_ASSERT(got.len == 0 || memcmp(got.data, data, got.len) == 0);
                CU_ASSERT(batch->entries[i]->size == received++);
            }
        }
        CU_ASSERT(batch_wanted(&input) > 0 && batch_wanted(&input) < 2 * MIB);
    }
    CU_ASSERT(received == sent && input.size == 0);
}

TEST(an_oversized_batch_is_refused_by_its_prefix)
{
    cleanup_buffer struct buffer input = { 0 };
    cleanup_arena struct arena arena = { 0 };
    FileBatch *batch;

    buffer_append(&input, "\x00\x20\x00\x00\x00\x20\x00\x01", 8);
    CU_ASSERT(batch_unpack(&input, &arena, &batch, &error) < 0);
    ASSERT_CONTAINS(error.message, "the limit is 4 MiB");
}

TEST(a_plain_path_only_goes_down)
{
    static const char *const plain[] = { "a", "a/b", "...", "..a/.b", "-" };
    static const char *const others[] = { "", "/", "/a", "a/", "a//b", ".", "a/../b", "a/." };

    for (size_t i = 0; i < COUNT(plain); i++)
        CU_ASSERT(batch_path_is_plain(plain[i]));
    for (size_t i = 0; i < COUNT(others); i++)
        CU_ASSERT(!batch_path_is_plain(others[i]));
}
