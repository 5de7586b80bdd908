#include "cli/image/tar.h"

#include <string.h>
#include <tar.h>

#define LONG_NAME 'L'
#define LONG_TARGET 'K'

struct header {
    char name[100];
    char mode[8];
    char uid[8];
    char gid[8];
    char size[12];
    char time[12];
    char checksum[8];
    char type;
    char target[100];
    char magic[8];
    char unused[247];
};

_Static_assert(sizeof(struct header) == TAR_BLOCK_SIZE, "a header is one block");

/* In octal, or if that does not fit, in base 256 behind a set high bit. */
static void
put_number(char *field, size_t size, uint64_t number)
{
    bool fits = number >> (3 * (size - 1)) == 0;

    for (size_t i = fits ? size - 1 : size; i-- > 0; number >>= fits ? 3 : 8)
        field[i] = (char)(fits ? '0' + (number & 7) : number & 0xff);
    if (!fits)
        field[0] = (char)0x80;
}

static void
append_block(struct buffer *tar, char type, const char *path, const struct stat *status,
             const char *target)
{
    struct header header = { .type = type, .magic = "ustar  " };
    unsigned sum = 0;

    memcpy(header.name, path, strnlen(path, sizeof(header.name)));
    memcpy(header.target, target, strnlen(target, sizeof(header.target)));
    put_number(header.mode, sizeof(header.mode), status->st_mode & ALLPERMS);
    put_number(header.uid, sizeof(header.uid), 0);
    put_number(header.gid, sizeof(header.gid), 0);
    put_number(header.size, sizeof(header.size),
               type == DIRTYPE || type == SYMTYPE ? 0 : (uint64_t)status->st_size);
    put_number(header.time, sizeof(header.time), (uint64_t)MAX(status->st_mtime, 0));

    memset(header.checksum, ' ', sizeof(header.checksum));
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    header.checksum[6] = '\0';
    put_number(header.checksum, sizeof(header.checksum) - 1, sum);

    buffer_append(tar, &header, sizeof(header));
}

/* Text that is too long for its field goes ahead, as the contents of an entry of its own. */
static void
append_if_long(struct buffer *tar, char type, const char *text)
{
    static const char zeros[TAR_BLOCK_SIZE];
    size_t size = strlen(text) + 1;

    if (size <= sizeof((struct header){ 0 }.name))
        return;

    append_block(tar, type, "././@LongLink", &(struct stat){ .st_size = (off_t)size }, "");
    buffer_append(tar, text, size);
    buffer_append(tar, zeros, tar_padding(size));
}

void
tar_append_header(struct buffer *tar, const char *path, const struct stat *status,
                  const char *target)
{
    int type = S_ISDIR(status->st_mode) ? DIRTYPE : S_ISLNK(status->st_mode) ? SYMTYPE : REGTYPE;

    append_if_long(tar, LONG_NAME, path);
    append_if_long(tar, LONG_TARGET, target);
    append_block(tar, (char)type, path, status, target);
}

size_t
tar_padding(uint64_t size)
{
    return (size_t)(-size % TAR_BLOCK_SIZE);
}
