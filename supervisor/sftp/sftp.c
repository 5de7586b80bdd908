#include "supervisor/sftp/sftp.h"

#include "base/file.h"
#include "base/text.h"
#include "supervisor/sftp/operations.h"

#define VERSION 3
#define TYPE_INIT 1
#define TYPE_EXTENDED 200

static const struct operation {
    uint8_t type;
    const char *fields; /* for sftp_parse */
    sftp_operation *run;
    const char *extension;
    const char *version;
} operations[] = {
    { 3, "pna", .run = sftp_open },
    { 4, "h", .run = sftp_close },
    { 5, "hon", .run = sftp_read },
    { 6, "hod", .run = sftp_write },
    { 7, "p", .run = sftp_stat_link },
    { 8, "h", .run = sftp_stat_handle },
    { 9, "pa", .run = sftp_change },
    { 10, "ha", .run = sftp_change_handle },
    { 11, "p", .run = sftp_open_folder },
    { 12, "h", .run = sftp_read_folder },
    { 13, "p", .run = sftp_remove },
    { 14, "pa", .run = sftp_make_folder },
    { 15, "p", .run = sftp_remove_folder },
    { 16, "p", .run = sftp_resolve },
    { 17, "p", .run = sftp_stat },
    { 18, "pq", .run = sftp_rename },
    { 19, "p", .run = sftp_read_link },
    { 20, "pq", .run = sftp_make_link },
    { TYPE_EXTENDED, "pq", sftp_replace, "posix-rename@openssh.com", "1" },
    { TYPE_EXTENDED, "pq", sftp_make_hard_link, "hardlink@openssh.com", "1" },
    { TYPE_EXTENDED, "p", sftp_stat_file_system, "statvfs@openssh.com", "2" },
    { TYPE_EXTENDED, "h", sftp_sync, "fsync@openssh.com", "1" },
    { TYPE_EXTENDED, "", sftp_limits, "limits@openssh.com", "1" },
};

static void
greet(struct buffer *reply)
{
    sftp_begin_reply(reply, SFTP_VERSION, VERSION);
    for (size_t i = 0; i < COUNT(operations); i++) {
        if (operations[i].extension != NULL) {
            sftp_put_text(reply, operations[i].extension);
            sftp_put_text(reply, operations[i].version);
        }
    }
}

static const struct operation *
find_operation(uint64_t type, const char *extension)
{
    for (size_t i = 0; i < COUNT(operations); i++) {
        if (operations[i].type == type &&
            (type != TYPE_EXTENDED || text_equal(operations[i].extension, extension)))
            return &operations[i];
    }
    return NULL;
}

static void
answer(struct slice packet, struct buffer *reply)
{
    cleanup_arena struct arena arena = { 0 };
    struct sftp_reader reader = { .rest = packet };
    uint64_t type = sftp_take_number(&reader, 1);
    struct sftp_request request = { .id = (uint32_t)sftp_take_number(&reader, 4) };
    const char *extension = type == TYPE_EXTENDED ? sftp_take_text(&reader, &arena) : "";
    const struct operation *operation = find_operation(type, extension);
    int failure = 0;

    if (type == TYPE_INIT)
        greet(reply);
    else if (operation == NULL)
        failure = ENOSYS;
    else if (!sftp_parse(&reader, operation->fields, &request, &arena))
        failure = EBADMSG;
    else if (operation->run(&request, reply) < 0)
        failure = errno;

    if (failure != 0)
        buffer_consume(reply, reply->size);
    if (reply->size == 0)
        sftp_reply_status(reply, request.id, failure);
}

/* Returns false if the input ends first. */
static bool
fill(struct buffer *input, size_t size)
{
    while (input->size < size) {
        uint8_t *room = buffer_reserve(input, SFTP_MAX_PACKET);
        ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, room, SFTP_MAX_PACKET));

        if (got <= 0)
            return false;
        buffer_commit(input, (size_t)got);
    }
    return true;
}

static bool
send_reply(struct buffer *reply)
{
    cleanup_buffer struct buffer packet = { 0 };

    sftp_put_number(&packet, reply->size, 4);
    buffer_move(&packet, reply, reply->size);
    return file_write_all(STDOUT_FILENO, packet.data, packet.size) == 0;
}

bool
sftp_serve(void)
{
    cleanup_buffer struct buffer input = { 0 }, reply = { 0 };

    while (fill(&input, 4)) {
        size_t size = sftp_take_number(&(struct sftp_reader){ .rest = { input.data, 4 } }, 4);

        if (size > SFTP_MAX_PACKET) {
            dprintf(STDERR_FILENO, "nacre: an SFTP packet is over %zu bytes\n", SFTP_MAX_PACKET);
            return false;
        }
        if (!fill(&input, 4 + size))
            return false;

        answer((struct slice){ input.data + 4, size }, &reply);
        buffer_consume(&input, 4 + size);
        if (!send_reply(&reply))
            return false;
    }
    return input.size == 0;
}
