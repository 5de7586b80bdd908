#include "drivers/driver.h"

#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "base/text.h"
#include "drivers/shared.h"

#define DEFAULT_IMAGE "docker.io/library/python:3.13-slim"
#define DEFAULT_SHARED_MEMORY (1024 * MIB)

/* The first field that asks the driver for what it has no place for, or NULL. */
static const char *
misplaced_field(const struct driver_type *type, const struct driver_sandbox *sandbox)
{
    if (sandbox->labels.count > 0 && !type->takes_labels)
        return "spec.template.labels";
    if (sandbox->annotations.count > 0 && !type->makes_pods)
        return "spec.template.annotations";
    if (sandbox->runtime_class != NULL && !type->makes_pods)
        return "spec.template.runtime_class_name";
    return NULL;
}

int
driver_admit(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct error *error)
{
    const char *misplaced = misplaced_field(driver->type, sandbox);

    if (misplaced != NULL)
        return error_invalid(error, misplaced, "the %s driver has no place for it; leave it out",
                             driver->type->name);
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

const char *
driver_image_name(const struct driver_settings *settings, const struct driver_sandbox *sandbox)
{
    if (!text_empty(sandbox->image))
        return sandbox->image;
    return !text_empty(settings->default_image) ? settings->default_image : DEFAULT_IMAGE;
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
