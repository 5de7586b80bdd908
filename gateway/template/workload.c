#include "gateway/template/workload.h"

#include "base/text.h"
#include "gateway/sandbox/spec.h"
#include "proto/time.h"

static void
add_field(Struct *structure, const char *key, Value *value, struct arena *arena)
{
    Struct__FieldsEntry *field = wire_new(arena, &struct__fields_entry__descriptor);
    Struct__FieldsEntry **fields =
        arena_alloc(arena, structure->n_fields + 1, sizeof(Struct__FieldsEntry *));

    field->key = key;
    field->value = value;
    for (size_t i = 0; i < structure->n_fields; i++)
        fields[i] = structure->fields[i];
    fields[structure->n_fields++] = field;
    structure->fields = fields;
}

static void
add_limit(Struct *limits, const char *key, const char *amount, struct arena *arena)
{
    if (text_empty(amount))
        return;

    Value *value = wire_new(arena, &value__descriptor);
    value->kind_case = VALUE__KIND_STRING_VALUE;
    value->string_value = amount;
    add_field(limits, key, value, arena);
}

static void
apply_resources(const SandboxResources *resources, SandboxSpec *spec, struct arena *arena)
{
    Value *limits = wire_new(arena, &value__descriptor);

    limits->kind_case = VALUE__KIND_STRUCT_VALUE;
    limits->struct_value = wire_new(arena, &struct__descriptor);
    add_limit(limits->struct_value, "cpu", resources->cpu, arena);
    add_limit(limits->struct_value, "memory", resources->memory, arena);
    if (limits->struct_value->n_fields > 0) {
        spec->template_->resources = wire_new(arena, &struct__descriptor);
        add_field(spec->template_->resources, "limits", limits, arena);
    }

    if (resources->gpu != NULL) {
        spec->resource_requirements = wire_new(arena, &resource_requirements__descriptor);
        spec->resource_requirements->gpu = resources->gpu;
    }
}

/* Clients look for them in the spec's own map. If the request has filled that, they go beneath. */
static void
apply_environment(const SandboxWorkloadConfig *workload, SandboxSpec *spec)
{
    if (spec->n_environment == 0) {
        spec->environment = (SandboxSpec__EnvironmentEntry **)workload->environment;
        spec->n_environment = workload->n_environment;
    } else {
        spec->template_->environment = (SandboxTemplate__EnvironmentEntry **)workload->environment;
        spec->template_->n_environment = workload->n_environment;
    }
}

SandboxSpec *
workload_apply(const SandboxWorkloadTemplateSpec *template, const SandboxSpec *own,
               struct arena *arena, struct error *error)
{
    SandboxSpec *spec = own == NULL ? wire_new(arena, &sandbox_spec__descriptor)
                                    : arena_copy(arena, own, sizeof(*own));

    if (spec->template_ != NULL || spec->resource_requirements != NULL) {
        error_invalid(error, spec->template_ ? "spec.template" : "spec.resource_requirements",
                      "cannot be set along with workload_template, which has the image and the "
                      "limits");
        return NULL;
    }

    spec->template_ = wire_new(arena, &sandbox_template__descriptor);
    spec->template_->image = template->workload->image;
    spec->template_->driver_config = template->driver_config;
    apply_environment(template->workload, spec);
    if (template->workload->resources != NULL)
        apply_resources(template->workload->resources, spec, arena);
    return spec;
}

static const SandboxStartup *
startup_of(const SandboxWorkloadTemplateSpec *template)
{
    static const SandboxStartup none = SANDBOX_STARTUP__INIT;
    const SandboxServiceLevel *level = template->desired_service_level;

    return level == NULL || level->startup == NULL ? &none : level->startup;
}

int
workload_check(const SandboxWorkloadTemplateSpec *template, struct arena *arena,
               struct error *error)
{
    if (template == NULL || template->workload == NULL)
        return error_invalid(error, "template.spec.workload",
                             "is required, though it may be empty");

    const Duration *ready_within = startup_of(template)->ready_within;
    if (ready_within != NULL && duration_to_ms(ready_within) <= 0)
        return error_invalid(error, "template.spec.desired_service_level.startup.ready_within",
                             "must be more than 0");

    if (spec_check_unstaged("template.spec.workload.image", template->workload->image, error) < 0)
        return -1;

    const SandboxSpec *spec = workload_apply(template, NULL, arena, error);
    if (spec == NULL || spec_check(spec, error) < 0)
        return error_wrap(error, "no sandbox could be made from this template");
    return 0;
}

uint32_t
workload_pool_size(const SandboxWorkloadTemplateSpec *template)
{
    const SandboxStartup *startup = startup_of(template);

    return startup->max_burst == 0 && startup->ready_within != NULL ? 1 : startup->max_burst;
}
