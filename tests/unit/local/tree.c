#include "tests/unit/local/tree.h"

#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "tests/unit/unit.h"

struct arena test_arena;

const char *
tree_path(const char *path)
{
    return arena_printf(&test_arena, "%s/%s", unit_folder(), path);
}

void
tree_write(const char *path, const char *text)
{
    struct error error;

    umask(022);
    CU_ASSERT_FATAL(file_make_folders(AT_FDCWD, dirname(arena_strdup(&test_arena, tree_path(path))),
                                      0755, &error) == 0);

    cleanup_fd int fd = open(tree_path(path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    CU_ASSERT(file_write_all(fd, text, strlen(text)) == 0);
}

const char *
tree_read(const char *path)
{
    struct error error;
    const char *text = file_read_text(AT_FDCWD, tree_path(path), MIB, &test_arena, &error);

    return text == NULL ? "(missing)" : text;
}
