#include "cli/workload.h"

#include "base/text.h"
#include "cli/output.h"
#include "cli/structure.h"

int
workload_read_gpu(struct context *context, GpuResourceRequirements **gpu, struct error *error)
{
    const char *text = options_get(&context->options, "gpu");
    uint64_t count = 0;

    if (text == NULL)
        return 0;
    if (!text_empty(text) && context_number(context, "gpu", 1, UINT32_MAX, &count, error) < 0)
        return -1;

    *gpu = wire_new(&context->arena, &gpu_resource_requirements__descriptor);
    if (count > 0) {
        (*gpu)->optional_count_case = GPU_RESOURCE_REQUIREMENTS__OPTIONAL_COUNT_COUNT;
        (*gpu)->count = (uint32_t)count;
    }
    return 0;
}

int
workload_read_driver_config(struct context *context, Struct **config, struct error *error)
{
    const char *text = options_get(&context->options, "driver-config-json");

    if (text != NULL && (*config = structure_parse(&context->arena, text, error)) == NULL)
        return context_misuse(context, error, "--driver-config-json: %s", error->message);
    return 0;
}

static bool
suggests_a_secret(struct arena *arena, const char *name)
{
    static const char *const words[] = { "TOKEN",       "SECRET",  "PASSWORD",   "CREDENTIAL",
                                         "CREDENTIALS", "API_KEY", "ACCESS_KEY", "PRIVATE_KEY" };
    const char *padded = arena_printf(arena, "_%s_", name);

    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasestr(padded, arena_printf(arena, "_%s_", words[i])) != NULL)
            return true;
    }
    return false;
}

void
workload_warn_of_secrets(struct context *context, struct map_entry *const *variables, size_t count)
{
    if (options_has(&context->options, "no-credential-warnings"))
        return;

    for (size_t i = 0; i < count; i++) {
        if (suggests_a_secret(&context->arena, variables[i]->key))
            output_warning("%s looks like a credential, and all in the sandbox can read it\n"
                           "To keep it outside, attach a provider with --provider instead",
                           variables[i]->key);
    }
}
