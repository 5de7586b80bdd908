#include "drivers/shared.h"

#include "base/file.h"
#include "tests/unit/unit.h"

/* Why a new folder of that name cannot be shared, or "". */
static const char *
refusal(struct arena *arena, const char *name)
{
    cleanup_free char *real = realpath(unit_folder(), NULL);
    struct mount mount = { .host = arena_printf(arena, "%s/%s", real, name) };
    const struct mount_list mounts = { .items = &mount, .count = 1 };
    const struct driver_settings settings = { 0 };
    struct error error;

    CU_ASSERT(file_make_folders(AT_FDCWD, mount.host, 0700, &error) == 0);
    return shared_check(&settings, &mounts, &error) < 0 ? arena_strdup(arena, error.message) : "";
}

TEST(every_file_in_kubeconfigs_list_is_guarded)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = unit_folder();

    setenv("KUBECONFIG", arena_printf(&arena, "%s/one/config::%s/two/config", folder, folder), 1);
    ASSERT_CONTAINS(refusal(&arena, "one"), "no sandbox may reach");
    ASSERT_CONTAINS(refusal(&arena, "two"), "no sandbox may reach");
    ASSERT_TEXT(refusal(&arena, "other"), "");
    unsetenv("KUBECONFIG");
}
