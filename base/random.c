#include "base/random.h"

#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/text.h"

void
random_bytes(void *data, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((uint8_t *)data + filled, size - filled, 0));

        if (got < 0)
            log_fatal("the kernel gives no random numbers: %s", strerror(errno));
        filled += (size_t)got;
    }
}

void
random_uuid(char uuid[RANDOM_UUID_SIZE])
{
    uint8_t bytes[16];

    random_bytes(bytes, sizeof(bytes));
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);

    for (size_t i = 0; i < sizeof(bytes); i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *uuid++ = '-';
        text_hex(uuid, &bytes[i], 1);
        uuid += 2;
    }
}
