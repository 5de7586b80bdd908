#include "drivers/driver.h"

#include "base/buffer.h"
#include "base/random.h"
#include "base/text.h"
#include "drivers/docker/docker.h"
#include "drivers/external/external.h"
#include "drivers/local/local.h"
#include "drivers/podman/podman.h"
#include "drivers/shared.h"

#define DEFAULT_SHARED_MEMORY (1024 * MIB)

static const struct driver_type *const types[] = {
    &local_driver,
    &docker_driver,
    &podman_driver,
    &external_driver,
};

int
driver_admit(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct error *error)
{
    if (sandbox->mounts.count > 0 && !driver->type->shares_folders)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the %s driver cannot share the host's folders: upload the files instead",
                         driver->type->name);
    if (shared_check(driver->settings, &sandbox->mounts, error) < 0)
        return -1;
    return driver->type->admit(driver, job, sandbox, error);
}

bool
driver_is_id(const char *text)
{
    return strlen(text) == RANDOM_UUID_SIZE - 1 && text[strspn(text, "0123456789abcdef-")] == '\0';
}

/* Files in /dev/shm cannot be killed, so they must never take all of a sandbox's memory. */
uint64_t
driver_shared_memory(const struct driver_sandbox *sandbox)
{
    return sandbox->memory_bytes > 0 ? sandbox->memory_bytes / 2 : DEFAULT_SHARED_MEMORY;
}

/* A build with sanitizers has a second supervisor, which needs no libraries. */
const char *
driver_supervisor_for_images(const struct driver_settings *settings, struct arena *arena)
{
    const char *plain = arena_printf(arena, "%s-static", settings->supervisor);

    return access(plain, F_OK) == 0 ? plain : settings->supervisor;
}

const struct driver_type *
driver_find(const char *name, struct error *error)
{
    cleanup_buffer struct buffer known = { 0 };

    for (size_t i = 0; i < COUNT(types); i++) {
        if (text_equal(types[i]->name, name))
            return types[i];
        buffer_printf(&known, "%s%s", i == 0 ? "" : ", ", types[i]->name);
    }

    error_set(error, ERROR_INVALID_ARGUMENT, "driver \"%s\" is not one of: %s", name,
              buffer_text(&known));
    return NULL;
}
