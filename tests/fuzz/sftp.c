/* Libraries: supervisor */
#include <assert.h>
#include <string.h>

#include "supervisor/sftp/packet.h"

/* Whatever the fields, what is taken lies within the packet, and a path is whole. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const layouts[] = { "pna", "hon", "hod", "ha", "pq" };

    for (size_t i = 0; i < COUNT(layouts); i++) {
        cleanup_arena struct arena arena = { 0 };
        struct sftp_reader reader = { .rest = { data, size } };
        struct sftp_request request = { 0 };

        if (!sftp_parse(&reader, layouts[i], &request, &arena))
            continue;

        assert(reader.rest.data + reader.rest.size == data + size);
        assert(request.data.size == 0 || request.data.data + request.data.size == reader.rest.data);
        if (request.path != NULL) {
            struct sftp_reader again = { .rest = { data, size } };

            assert(strlen(request.path) == sftp_take_number(&again, 4));
        }
    }
    return 0;
}
