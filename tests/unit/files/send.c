#include "files/send.h"

#include <fcntl.h>

#include "base/memory.h"
#include "base/text.h"
#include "tests/unit/unit.h"

struct reader {
    int fd;
    bool was_told;
};

static bool
shorten_file(void *context, const FileBatch *batch)
{
    struct reader *reader = context;

    reader->was_told = text_equal(batch->entries[batch->n_entries - 1]->error, "io_error");
    return ftruncate(reader->fd, BATCH_CHUNK + 10) == 0;
}

TEST(a_large_file_that_shrinks_in_its_last_piece_is_an_error)
{
    cleanup_free char *path = xasprintf("%s/large", unit_folder());
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT, 0600);
    struct reader reader = { .fd = fd };
    cleanup_batcher struct batcher batcher = { .emit = shorten_file, .context = &reader };

    CU_ASSERT_FATAL(ftruncate(fd, 2 * BATCH_CHUNK) == 0);
    send_file(&batcher, path, 0, 0);
    batcher_flush(&batcher);
    CU_ASSERT(reader.was_told);
}
