#include "gateway/driver/doctor.h"

#include "base/file.h"
#include "base/text.h"
#include "drivers/types.h"
#include "proto/wire.h"

void
doctor_add_checks(CheckHostResponse *response, struct arena *arena, const char *driver,
                  const struct driver_capabilities *found)
{
    static const HostCheck__Outcome outcomes[] = {
        [CHECK_PASSED] = HOST_CHECK__OUTCOME__PASSED,
        [CHECK_WARNING] = HOST_CHECK__OUTCOME__WARNING,
        [CHECK_FAILED] = HOST_CHECK__OUTCOME__FAILED,
    };
    HostCheck **checks =
        arena_alloc(arena, response->n_checks + DRIVER_MAX_CHECKS, sizeof(HostCheck *));

    for (size_t i = 0; i < response->n_checks; i++)
        checks[i] = response->checks[i];
    response->checks = checks;

    for (const struct driver_check *from = found->checks; from < found->checks + found->n_checks;
         from++) {
        HostCheck *check = checks[response->n_checks++] = wire_new(arena, &host_check__descriptor);

        check->driver = driver;
        check->subject = text_escaped(arena, from->subject);
        check->outcome = outcomes[from->outcome];
        check->detail = text_escaped(arena, from->detail != NULL ? from->detail : "");
        check->remedy = text_escaped(arena, from->remedy != NULL ? from->remedy : "");
    }
}

static void
ignore_change(UNUSED void *context, UNUSED const char *sandbox_id)
{
}

static void
ignore_progress(UNUSED struct driver_job *job, UNUSED const char *reason,
                UNUSED const char *message)
{
}

static int
probe(const struct gateway_config *config, const char *name, struct driver_job *job,
      CheckHostResponse *response, struct error *error)
{
    const struct driver_type *type = driver_find(name, error);
    char *folder = arena_printf(&job->arena, "%s/check-XXXXXX", config->state_folder);
    struct driver_settings settings = {
        .gateway_id = "check",
        .folder = folder,
        .default_image = config->sandbox_image,
        .external_socket = config->compute_driver_socket,
        .changed = ignore_change,
        .kubernetes = &config->kubernetes,
        .is_only_probed = true,
        .vm = &config->vm,
        .local_folder = folder,
    };
    struct error ignored;

    if (type == NULL ||
        (settings.supervisor = file_beside_program(&job->arena, "nacre-supervisor", error)) ==
            NULL ||
        file_make_folders(AT_FDCWD, config->state_folder, 0700, error) < 0)
        return -1;
    if (mkdtemp(folder) == NULL)
        return error_errno(error, "cannot write in %s", config->state_folder);

    struct driver *driver = type->open(&settings, error);
    if (driver != NULL) {
        struct driver_capabilities found = { 0 };

        type->probe(driver, job, &found);
        doctor_add_checks(response, &job->arena, name, &found);
        type->close(driver);
    }

    (void)file_remove_tree(AT_FDCWD, folder, &ignored);
    return driver == NULL ? -1 : 0;
}

int
doctor_report(const struct gateway_config *config, struct error *error)
{
    CheckHostResponse response = CHECK_HOST_RESPONSE__INIT;
    struct driver_job job = { .progress = ignore_progress };

    for (size_t i = 0; i < config->drivers.count; i++) {
        const char *name = config->drivers.items[i];
        const struct driver_capabilities unopened = {
            .checks = { { "start", CHECK_FAILED, .detail = error->message } },
            .n_checks = 1,
        };

        if (probe(config, name, &job, &response, error) < 0)
            doctor_add_checks(&response, &job.arena, name, &unopened);
    }

    struct slice bytes = wire_pack(&response, &job.arena);
    int result = file_write_all(STDOUT_FILENO, bytes.data, bytes.size) < 0
                     ? error_errno(error, "cannot write the report")
                     : 0;

    arena_free(&job.arena);
    return result;
}
