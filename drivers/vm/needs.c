#include "drivers/vm/needs.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "drivers/launch.h"
#include "drivers/vm/layout.h"

static const char *
missing(const char *what, struct error *error)
{
    error_set(error, ERROR_FAILED_PRECONDITION, "%s", what);
    return NULL;
}

const char *
needs_find_qemu(UNUSED const struct vm *vm, struct arena *arena, struct error *error)
{
    const char *path = getenv("PATH");
    struct strings folders = text_split(arena, text_empty(path) ? "/usr/bin" : path, ':');

    for (size_t i = 0; i < folders.count; i++) {
        cleanup_free char *real =
            realpath(arena_printf(arena, "%s/" VM_QEMU, folders.items[i]), NULL);

        if (real != NULL && folders.items[i][0] == '/' && access(real, X_OK) == 0)
            return arena_strdup(arena, real);
    }
    return missing(VM_QEMU " is not in the gateway's PATH", error);
}

static const char *
find_processor(UNUSED const struct vm *vm, struct arena *arena, struct error *error)
{
    struct utsname host;

    if (uname(&host) < 0 || !text_equal(host.machine, "x86_64"))
        return missing("the host is not x86-64", error);
    return arena_strdup(arena, host.machine);
}

static const char *
find_landlock(UNUSED const struct vm *vm, struct arena *arena, struct error *error)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    if (abi < 1)
        return missing("the host has no Landlock to confine QEMU", error);
    return arena_printf(arena, "ABI %ld", abi);
}

static const char *
find_kernel(const struct vm *vm, struct arena *arena, struct error *error)
{
    const char *path = arena_printf(arena, "%s/" VM_KERNEL, vm->kernel);

    if (access(path, R_OK) < 0)
        return missing(arena_printf(arena, "there is no guest kernel at %s", path), error);
    return path;
}

static const char *
find_mkfs(UNUSED const struct vm *vm, UNUSED struct arena *arena, struct error *error)
{
    return access(LAUNCH_MKFS, X_OK) == 0 ? LAUNCH_MKFS : missing(LAUNCH_MKFS " is missing", error);
}

const struct need needs[] = {
    { "processor", "use another driver", find_processor },
    { "Landlock", "use Linux 5.13 or later, with landlock in the lsm= boot option", find_landlock },
    { "QEMU", "install qemu-system-x86", needs_find_qemu },
    { "guest kernel", "run scripts/vm-kernel, or set --vm-kernel", find_kernel },
    { "disks", "install e2fsprogs", find_mkfs },
    { 0 },
};

int
needs_check(const struct vm *vm, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct error lack;

    for (const struct need *need = needs; need->subject != NULL; need++)
        if (need->find(vm, &arena, &lack) == NULL)
            return error_set(error, lack.code, "the vm driver cannot run, because %s: %s",
                             lack.message, need->remedy);
    return 0;
}
