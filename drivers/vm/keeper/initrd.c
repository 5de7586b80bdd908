#include "drivers/vm/keeper/initrd.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/random.h"
#include "drivers/local/launcher/report.h"
#include "drivers/vm/layout.h"

#define MAX_SIZE (32 * MIB)

static void
align(struct buffer *archive)
{
    buffer_append(archive, "\0\0\0", -archive->size % 4);
}

/* The kernel's Documentation/driver-api/early-userspace/buffer-format.rst has the fields. */
static void
add(struct buffer *archive, const char *name, mode_t mode, const void *data, size_t size)
{
    const size_t fields[] = { 0, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, strlen(name) + 1, 0 };

    if (archive->size + size > MAX_SIZE)
        die("the guest's programs and modules are over the limit of %zu MiB", MAX_SIZE / MIB);

    buffer_append_text(archive, "070701");
    for (size_t i = 0; i < COUNT(fields); i++)
        buffer_printf(archive, "%08zx", fields[i]);

    buffer_append(archive, name, strlen(name) + 1);
    align(archive);
    buffer_append(archive, data, size);
    align(archive);
}

static void
add_file(struct buffer *archive, const char *name, const char *path)
{
    cleanup_buffer struct buffer contents = { 0 };
    struct error error;

    if (file_read(AT_FDCWD, path, MAX_SIZE, &contents, &error) < 0)
        die("%s", error.message);
    add(archive, name, S_IFREG | 0755, contents.data, contents.size);
}

/* A build with sanitizers has a second copy of each, which needs no libraries. */
static void
add_program(struct buffer *archive, const char *name, const char *program, struct arena *arena)
{
    struct error error;
    const char *path = file_beside_program(arena, program, &error);

    if (path == NULL)
        die("%s", error.message);

    const char *plain = arena_printf(arena, "%s-static", path);
    add_file(archive, name, access(plain, F_OK) == 0 ? plain : path);
}

static void
add_modules(struct buffer *archive, const char *kernel_folder, struct arena *arena)
{
    const char *folder = arena_printf(arena, "%s/" VM_MODULES, kernel_folder);
    struct strings names = { 0 };
    struct error error;

    if (file_list(AT_FDCWD, folder, arena, &names, &error) < 0 && error.number != ENOENT)
        die("%s", error.message);

    add(archive, VM_MODULES, S_IFDIR | 0755, "", 0);
    for (size_t i = 0; i < names.count; i++)
        add_file(archive, arena_printf(arena, VM_MODULES "/%s", names.items[i]),
                 arena_printf(arena, "%s/%s", folder, names.items[i]));
}

int
initrd_make(const char *kernel_folder, struct arena *arena)
{
    cleanup_buffer struct buffer archive = { 0 };
    uint8_t seed[GUEST_SEED_SIZE];

    random_bytes(seed, sizeof(seed));
    add(&archive, GUEST_SEED, S_IFREG | 0600, seed, sizeof(seed));
    add_program(&archive, GUEST_INIT, "nacre-guest", arena);
    add_program(&archive, GUEST_LAUNCHER, "nacre-launcher", arena);
    add_program(&archive, GUEST_SUPERVISOR, "nacre-supervisor", arena);
    add_modules(&archive, kernel_folder, arena);
    add(&archive, "TRAILER!!!", 0, "", 0);

    int file = must(memfd_create("initrd", 0), "make the guest's first file system");
    must(file_write_all(file, archive.data, archive.size), "write the guest's first file system");
    return file;
}
