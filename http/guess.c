#include "http/guess.h"

#include <ctype.h>
#include <string.h>

#include "http/message.h"

enum http_guess
http_guess(struct slice bytes)
{
    const char *text = (const char *)bytes.data;
    size_t size = MIN(bytes.size, HEAD_MAX_SIZE), at = 0;

    while (at < size && at <= METHOD_MAX_LENGTH && (isupper(bytes.data[at]) || text[at] == '-'))
        at++;
    if (at == size)
        return HTTP_GUESS_UNSURE;
    if (at == 0 || text[at] != ' ')
        return HTTP_GUESS_OTHER;

    const char *feed = memchr(text, '\n', size);
    if (feed == NULL)
        return size < HEAD_MAX_SIZE ? HTTP_GUESS_UNSURE : HTTP_GUESS_OTHER;

    size = (size_t)(feed - text);
    if (size == strlen("PRI * HTTP/2.0\r") && memcmp(text, "PRI * HTTP/2.0\r", size) == 0)
        return HTTP_GUESS_VERSION_2;
    return memmem(text, size, " HTTP/1.", 8) != NULL ? HTTP_GUESS_VERSION_1 : HTTP_GUESS_OTHER;
}
