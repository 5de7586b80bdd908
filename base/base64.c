#include "base/base64.h"

#include <ctype.h>
#include <string.h>

#define FIRST_62 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static const char *const alphabets[] = {
    [BASE64_STANDARD] = FIRST_62 "+/",
    [BASE64_URL] = FIRST_62 "-_",
};

void
base64_encode(struct buffer *digits, const void *data, size_t size, enum base64_alphabet alphabet)
{
    const uint8_t *bytes = data;

    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        char group[4] = { '=', '=', '=', '=' };
        uint32_t bits = 0;

        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            group[i] = alphabets[alphabet][(bits >> (18 - 6 * i)) & 63];
        buffer_append(digits, group, sizeof(group));
    }
}

static int
value_of(char digit)
{
    for (size_t i = 0; i < COUNT(alphabets); i++) {
        const char *found = strchr(alphabets[i], digit);

        if (found != NULL)
            return (int)(found - alphabets[i]);
    }
    return -1;
}

bool
base64_decode(struct buffer *bytes, const char *digits)
{
    uint32_t bits = 0;
    unsigned n_bits = 0;

    for (; *digits != '\0' && *digits != '='; digits++) {
        if (isspace((unsigned char)*digits))
            continue;

        int value = value_of(*digits);
        if (value < 0)
            return false;

        bits = bits << 6 | (uint32_t)value;
        n_bits += 6;
        if (n_bits >= 8) {
            n_bits -= 8;
            buffer_append(bytes, &(uint8_t){ (uint8_t)(bits >> n_bits) }, 1);
        }
    }

    /* A lone digit at the end is less than a byte. */
    return n_bits != 6 && digits[strspn(digits, "= \t\r\n")] == '\0';
}
