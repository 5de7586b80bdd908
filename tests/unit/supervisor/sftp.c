#include "supervisor/sftp/packet.h"
#include "tests/unit/unit.h"

static bool
parse(const struct buffer *packet, size_t size, const char *letters, struct sftp_request *request,
      struct arena *arena)
{
    return sftp_parse(&(struct sftp_reader){ .rest = { packet->data, size } }, letters, request,
                      arena);
}

TEST(fields_read_back_as_written_and_no_shorter_packet_parses)
{
    for (int round = 0; round < 100; round++) {
        cleanup_arena struct arena arena = { 0 };
        cleanup_buffer struct buffer packet = { 0 };
        const char *path = arena_printf(&arena, "%*s", (int)unit_random(40), "");
        uint64_t offset = unit_random(UINT64_MAX);
        const struct stat status = {
            .st_size = (off_t)unit_random(INT64_MAX),
            .st_gid = (gid_t)unit_random(UINT32_MAX),
            .st_mode = (mode_t)unit_random(UINT16_MAX),
            .st_mtime = (time_t)unit_random(UINT32_MAX),
        };
        struct sftp_request request;

        sftp_put_text(&packet, path);
        sftp_put_number(&packet, offset, 8);
        sftp_put_attributes(&packet, &status);
        for (size_t size = 0; size < packet.size; size++)
            CU_ASSERT_FALSE(parse(&packet, size, "poa", &request, &arena));

        CU_ASSERT_FATAL(parse(&packet, packet.size, "poa", &request, &arena));
        ASSERT_TEXT(request.path, path);
        CU_ASSERT(request.offset == offset);
        CU_ASSERT(request.attributes.size == (uint64_t)status.st_size);
        CU_ASSERT(request.attributes.group == status.st_gid);
        CU_ASSERT(request.attributes.mode == status.st_mode);
        CU_ASSERT(request.attributes.modified == status.st_mtime);
    }
}

TEST(extended_attributes_are_passed_over_and_their_count_is_not_trusted)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer packet = { 0 };
    struct sftp_request request;

    sftp_put_number(&packet, 0x80000000, 4);
    sftp_put_number(&packet, 1, 4);
    sftp_put_text(&packet, "name");
    sftp_put_text(&packet, "value");
    sftp_put_number(&packet, 7, 4);
    CU_ASSERT(parse(&packet, packet.size, "an", &request, &arena) && request.number == 7);

    sftp_set_number(&packet, 4, UINT32_MAX);
    CU_ASSERT_FALSE(parse(&packet, packet.size, "an", &request, &arena));
}
