/* What an engine can enforce, told to the operator and held against each request. */
#include <inttypes.h>
#include <sys/statvfs.h>

#include "drivers/engine/binds.h"
#include "drivers/engine/image.h"

/* Engines refuse less than these, but only when it is too late to tell the caller. */
#define LEAST_MILLICORES 10
#define LEAST_MEMORY (6 * MIB)
#define MAX_GPUS 64

static const char *const feature_names[ENGINE_N_FEATURES] = {
    [ENGINE_CPU_LIMIT] = "CPU limits",
    [ENGINE_MEMORY_LIMIT] = "memory limits",
    [ENGINE_DISK_LIMIT] = "disk limits",
    [ENGINE_PROCESS_LIMIT] = "process limits",
    [ENGINE_GPUS] = "GPUs",
};

static void
report(struct driver_capabilities *capabilities, struct driver_check check)
{
    capabilities->checks[capabilities->n_checks++] = check;
}

static void
check_folder(const char *folder, struct arena *arena, struct driver_capabilities *capabilities)
{
    struct statvfs status;

    if (statvfs(folder, &status) == 0 && (status.f_flag & ST_NOEXEC) != 0)
        report(capabilities,
               (struct driver_check){
                   "state folder", CHECK_FAILED,
                   arena_printf(arena, "containers run the supervisor from %s, which is noexec",
                                folder),
                   "set XDG_STATE_HOME to a folder that programs may run from" });
}

void
engine_probe(struct driver *driver, struct driver_job *job,
             struct driver_capabilities *capabilities)
{
    cleanup_client struct engine_client client = { 0 };
    const struct engine_facts *facts = &client.facts;
    struct engine *engine = engine_of(driver);
    struct arena *arena = &job->arena;
    struct error error;

    *capabilities = (struct driver_capabilities){ .version = "" };
    if (api_open(&client, engine, job, &error) < 0 ||
        api_call(&client, "GET", "/_ping", NULL, &error) < 0) {
        /* Each of these errors ends with what to do. */
        char *detail = arena_strdup(arena, error.message), *remedy = strrchr(detail, ';');

        if (remedy != NULL) {
            *remedy++ = '\0';
            remedy += strspn(remedy, " ");
        }
        report(capabilities, (struct driver_check){ "engine", CHECK_FAILED, detail, remedy });
        return;
    }

    capabilities->version = arena_strdup(arena, facts->version);
    capabilities->cpu_limit = facts->lacks[ENGINE_CPU_LIMIT] == NULL;
    capabilities->memory_limit = facts->lacks[ENGINE_MEMORY_LIMIT] == NULL;
    capabilities->disk_limit = facts->lacks[ENGINE_DISK_LIMIT] == NULL;
    capabilities->gpus = facts->lacks[ENGINE_GPUS] == NULL;

    const char *detail = arena_printf(arena, "%s %s, %s, at %s, API 1.%u", engine->kind->title,
                                      facts->version, facts->rootless ? "rootless" : "rootful",
                                      facts->address.shown, facts->api_minor);
    report(capabilities, (struct driver_check){ "engine", CHECK_PASSED, detail, NULL });
    check_folder(driver->settings->folder, arena, capabilities);

    for (size_t i = 0; i < ENGINE_N_FEATURES; i++) {
        const struct engine_lack *lack = facts->lacks[i];
        struct driver_check check = { feature_names[i], CHECK_PASSED, "available", NULL };

        if (lack != NULL)
            check =
                (struct driver_check){ check.subject, CHECK_WARNING, lack->reason, lack->remedy };
        report(capabilities, check);
    }
}

static int
check_ranges(const struct driver_sandbox *sandbox, const struct engine_facts *facts,
             struct error *error)
{
    uint64_t most_millicores = 1000 * (uint64_t)facts->n_cpus;

    if (sandbox->cpu_millicores != 0 &&
        (sandbox->cpu_millicores < LEAST_MILLICORES || sandbox->cpu_millicores > most_millicores))
        return error_invalid(error, "cpu", "must be from %dm to this host's %u", LEAST_MILLICORES,
                             facts->n_cpus);
    if (sandbox->memory_bytes != 0 &&
        (sandbox->memory_bytes < LEAST_MEMORY || sandbox->memory_bytes > INT64_MAX))
        return error_invalid(error, "memory", "must be from 6Mi to 8Ei");
    if (sandbox->gpus > MAX_GPUS)
        return error_invalid(error, "gpu", "%" PRIu32 " is over the limit of %d", sandbox->gpus,
                             MAX_GPUS);
    return 0;
}

int
engine_admit(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct error *error)
{
    /* Processes are limited in any case, by their user if not by a cgroup. */
    const bool wanted[ENGINE_N_FEATURES] = {
        [ENGINE_CPU_LIMIT] = sandbox->cpu_millicores != 0,
        [ENGINE_MEMORY_LIMIT] = sandbox->memory_bytes != 0,
        [ENGINE_DISK_LIMIT] = sandbox->disk_bytes != 0,
        [ENGINE_GPUS] = sandbox->gpus != 0,
    };
    const char *image = driver_image_name(driver->settings, sandbox);
    cleanup_client struct engine_client client = { 0 };

    if (engine_image_check_name(&job->arena, image, error) < 0 ||
        api_open(&client, engine_of(driver), job, error) < 0 ||
        api_call(&client, "GET", "/_ping", NULL, error) < 0)
        return -1;

    for (size_t i = 0; i < ENGINE_N_FEATURES; i++) {
        const struct engine_lack *lack = client.facts.lacks[i];

        if (wanted[i] && lack != NULL)
            return error_set(error, ERROR_FAILED_PRECONDITION, "%s cannot be had here: %s; %s",
                             feature_names[i], lack->reason, lack->remedy);
    }
    if (binds_admit(&client, sandbox, error) < 0)
        return -1;
    return check_ranges(sandbox, &client.facts, error);
}
