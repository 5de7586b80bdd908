/* Libraries: cli drivers */

/* Each line is an entry, PATH or FOLDER/ or LINK=TARGET, and an empty one ends a layer. */
#include <assert.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/image/tar.h"
#include "drivers/image/unpack.h"

static void
add_layer(struct unpacking *target, struct buffer *tar)
{
    cleanup_fd int fd = memfd_create("layer", MFD_CLOEXEC);
    struct error error;

    assert(file_write_all(fd, tar->data, tar->size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    buffer_consume(tar, tar->size);
    (void)unpack(target, fd, NULL, &error);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer tar = { 0 };
    char outside[] = "/tmp/nacre-fuzz-XXXXXX";
    struct strings names = { 0 };
    struct error error;

    assert(mkdtemp(outside) != NULL);
    const char *path = arena_printf(&arena, "%s/root", outside);
    assert(mkdir(path, 0700) == 0);

    cleanup_fd int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct unpacking target = { .root = root, .owner = geteuid(), .group = getegid() };

    for (char *rest = arena_copy(&arena, data, size), *line;
         (line = strsep(&rest, "\n")) != NULL;) {
        const char *name = strsep(&line, "=");
        struct stat status = {
            .st_mode = line != NULL                ? S_IFLNK
                       : text_ends_with(name, "/") ? S_IFDIR
                                                   : S_IFREG,
        };

        if (!text_empty(name))
            tar_append_header(&tar, name, &status, line != NULL ? line : "");
        if (text_empty(name) || rest == NULL)
            add_layer(&target, &tar);
    }

    assert(file_list(AT_FDCWD, outside, &arena, &names, &error) == 0 && names.count == 1);
    assert(file_remove_tree(AT_FDCWD, outside, &error) == 0);
    return 0;
}
