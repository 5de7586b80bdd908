/* Libraries: supervisor */

/*
 * The operations take any path, so the input only picks from a list of those in a temporary folder.
 * The targets of links come from it too. Four bytes make a request.
 */
#include <assert.h>

#include "base/file.h"
#include "supervisor/sftp/operations.h"

#define REQUEST_SIZE 4
#define MAX_REQUESTS 16

/* All but sftp_sync, which waits for the disk. */
static sftp_operation *const operations[] = {
    sftp_open,           sftp_open_folder,
    sftp_close,          sftp_read,
    sftp_write,          sftp_read_folder,
    sftp_stat_handle,    sftp_change_handle,
    sftp_limits,         sftp_stat,
    sftp_stat_link,      sftp_change,
    sftp_remove,         sftp_make_folder,
    sftp_remove_folder,  sftp_resolve,
    sftp_rename,         sftp_replace,
    sftp_read_link,      sftp_make_link,
    sftp_make_hard_link, sftp_stat_file_system,
};

static struct sftp_request
make_request(const uint8_t bytes[REQUEST_SIZE], const char *folder, struct arena *arena)
{
    static const char *const names[] = { "a", "b", "a/a", "a/b" };
    static const uint32_t handles[] = { 0, 1, SFTP_MAX_HANDLES, UINT32_MAX };
    static const uint64_t sizes[] = { 0, 1, 2 * SFTP_MAX_PACKET, UINT64_MAX };
    uint64_t size = sizes[bytes[1] >> 6];

    return (struct sftp_request){
        .id = bytes[3],
        .path = arena_printf(arena, "%s/%s", folder, names[bytes[1] & 3]),
        .second_path = arena_printf(arena, "%s/%s", folder, names[bytes[1] >> 2 & 3]),
        .handle = handles[bytes[1] >> 4 & 3],
        .number = bytes[2] & 128 ? UINT32_MAX : bytes[2],
        .offset = size,
        .data = { bytes, REQUEST_SIZE },
        .attributes = { .present = bytes[3] & 15,
                        .size = size,
                        .user = geteuid(),
                        .group = getegid(),
                        .mode = (uint32_t)bytes[2] << 4 | bytes[3] >> 4,
                        .modified = (uint32_t)size },
    };
}

/* It fits a packet, answers that request, and is as long as it says. */
static void
check_reply(const struct buffer *reply, uint32_t id)
{
    struct sftp_reader reader = { .rest = { reply->data, reply->size } };
    uint64_t type = sftp_take_number(&reader, 1);

    assert(reply->size <= SFTP_MAX_PACKET && sftp_take_number(&reader, 4) == id);
    if (type == SFTP_DATA || type == SFTP_HANDLE) {
        uint64_t size = sftp_take_number(&reader, 4);

        assert(size == reader.rest.size);
    }
    assert(!reader.failed);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    char folder[] = "/tmp/nacre-fuzz-XXXXXX";
    size_t count = MIN(size / REQUEST_SIZE, MAX_REQUESTS);
    struct error error;

    assert(mkdtemp(folder) != NULL);

    /* A blind search seldom gets as far as an open folder. */
    const struct sftp_request first = { .path = arena_printf(&arena, "%s/a", folder) };
    cleanup_buffer struct buffer opened = { 0 };
    assert(mkdir(first.path, 0700) == 0 && sftp_open_folder(&first, &opened) == 0);

    for (size_t i = 0; i < count; i++, data += REQUEST_SIZE) {
        cleanup_buffer struct buffer reply = { 0 };
        struct sftp_request request = make_request(data, folder, &arena);
        int failure = operations[data[0] % COUNT(operations)](&request, &reply) < 0 ? errno : 0;

        if (failure != 0 || reply.size == 0) {
            buffer_free(&reply);
            sftp_reply_status(&reply, request.id, failure);
        }
        check_reply(&reply, request.id);
    }

    for (uint32_t handle = 0; handle <= count; handle++)
        (void)sftp_close(&(struct sftp_request){ .handle = handle }, NULL);
    assert(file_remove_tree(AT_FDCWD, folder, &error) == 0);
    return 0;
}
