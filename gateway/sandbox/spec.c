#include "gateway/sandbox/spec.h"

#include "base/number.h"
#include "base/text.h"
#include "gateway/sandbox/metadata.h"
#include "gateway/sandbox/terms.h"
#include "policy/policy.h"

/* The kernel's limit on one argument or variable, with its NUL. */
#define MAX_WORD (128 * KIB)

/* For the arguments, and again for the variables: together they fit in the usual 2 MiB. */
#define MAX_WORDS_TOTAL (960 * KIB)

#define MAX_SPEC_SIZE MIB
#define MAX_IMAGE_LENGTH 1024

static int
count_word(const char *field, size_t length, size_t *total, struct error *error)
{
    *total += length + 1 + sizeof(char *);
    if (length >= MAX_WORD)
        return error_invalid(error, field,
                             "%zu bytes in one item are over the kernel's limit of %zu; send them "
                             "on stdin",
                             length, MAX_WORD - 1);
    if (*total > MAX_WORDS_TOTAL)
        return error_invalid(error, field, "over the limit of %zu bytes in all", MAX_WORDS_TOTAL);
    return 0;
}

int
spec_check_command(const char *field, const char *const *command, size_t count, struct error *error)
{
    size_t total = 0;

    if (count == 0 || text_empty(command[0]))
        return error_invalid(error, field, "must name a program");
    for (size_t i = 0; i < count; i++) {
        if (count_word(field, strlen(command[i]), &total, error) < 0)
            return -1;
    }
    return 0;
}

int
spec_check_environment(const char *field, struct map_entry *const *entries, size_t count,
                       struct error *error)
{
    size_t total = 0;

    for (size_t i = 0; i < count; i++) {
        const char *name = entries[i]->key;

        if (text_empty(name) || strchr(name, '=') != NULL)
            return error_invalid(error, field, "\"%s\" is not a variable's name", name);

        /* The one exception is how the SDK's exec_python sends its function. */
        if (text_after(name, "OPENSHELL_") != NULL && !text_equal(name, "OPENSHELL_PYFUNC_B64"))
            return error_invalid(error, field, "%s: names that start with OPENSHELL_ are reserved",
                                 name);
        if (count_word(field, strlen(name) + 1 + strlen(entries[i]->value), &total, error) < 0)
            return -1;
    }
    return 0;
}

void
spec_add_environment(struct strings *environment, struct arena *arena,
                     struct map_entry *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        strings_add(environment, arena,
                    arena_printf(arena, "%s=%s", entries[i]->key, entries[i]->value));
}

/* The first field that is set although nothing here would act on it, or NULL. */
static const char *
unenforced_field(const SandboxSpec *spec, const SandboxTemplate *template)
{
    const struct {
        const char *name;
        bool is_set;
    } fields[] = {
        { "spec.provider_attachment_epoch", !text_empty(spec->provider_attachment_epoch) },
        { "spec.restart_policy",
          protobuf_c_enum_descriptor_get_value(&sandbox_restart_policy__descriptor,
                                               spec->restart_policy) == NULL },
        { "spec.template.agent_socket", !text_empty(template->agent_socket) },
        { "spec.template.user_namespaces", template->optional_user_namespaces_case != 0 },
        { "spec.template.driver_config",
          template->driver_config != NULL && template->driver_config->n_fields > 0 },
    };

    for (size_t i = 0; i < COUNT(fields); i++) {
        if (fields[i].is_set)
            return fields[i].name;
    }
    return NULL;
}

static const SandboxTemplate *
template_of(const SandboxSpec *spec)
{
    static const SandboxTemplate empty = SANDBOX_TEMPLATE__INIT;

    return spec->template_ == NULL ? &empty : spec->template_;
}

int
spec_check_unstaged(const char *field, const char *image, struct error *error)
{
    if (text_after(image, DRIVER_STAGED_IMAGE) == NULL)
        return 0;
    return error_invalid(error, field,
                         "a staged root file system cannot be named; fork its sandbox, or stage "
                         "the archive again");
}

int
spec_check(const SandboxSpec *spec, struct error *error)
{
    const SandboxTemplate *template = template_of(spec);
    const char *unenforced = unenforced_field(spec, template);
    struct driver_sandbox placement = { 0 };

    if (protobuf_c_message_get_packed_size(&spec->base) > MAX_SPEC_SIZE)
        return error_invalid(error, "spec", "larger than %zu bytes", MAX_SPEC_SIZE);
    if (unenforced != NULL)
        return error_invalid(error, unenforced, "this gateway does not enforce it; leave it out");
    if (strlen(template->image) > MAX_IMAGE_LENGTH)
        return error_invalid(error, "spec.template.image", "longer than %d bytes",
                             MAX_IMAGE_LENGTH);
    if (spec->n_command > 0 &&
        spec_check_command("spec.command", spec->command, spec->n_command, error) < 0)
        return -1;

    if (spec_check_environment("spec.environment", MAP_ENTRIES(spec, environment),
                               spec->n_environment, error) < 0 ||
        spec_check_environment("spec.template.environment", MAP_ENTRIES(template, environment),
                               template->n_environment, error) < 0)
        return -1;
    return spec_place(spec, &placement, error);
}

/* Drivers find their own containers and pods by keys that start so. */
static int
check_keys(struct map_entry *const *entries, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (text_after(entries[i]->key, "nacre.") != NULL)
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "%s: keys that start with nacre. are reserved", entries[i]->key);
    }
    return 0;
}

int
spec_check_marks(const SandboxSpec *spec, bool is_admin, struct error *error)
{
    const SandboxTemplate *template = template_of(spec);
    struct map_entry *const *labels = MAP_ENTRIES(template, labels);
    struct map_entry *const *annotations = MAP_ENTRIES(template, annotations);

    /* They can draw a service's traffic to a pod, or change how it is confined. */
    if (!is_admin && (template->n_labels + template->n_annotations > 0 ||
                      !text_empty(template->runtime_class_name)))
        return error_set(
            error, ERROR_PERMISSION_DENIED,
            "spec.template's labels, annotations and runtime_class_name take the admin role");

    if (strlen(template->runtime_class_name) > METADATA_MAX_NAME)
        return error_invalid(error, "spec.template.runtime_class_name", "longer than %d bytes",
                             METADATA_MAX_NAME);
    if (metadata_check_labels(labels, template->n_labels, error) < 0 ||
        metadata_check_annotations(annotations, template->n_annotations, error) < 0 ||
        check_keys(labels, template->n_labels, error) < 0 ||
        check_keys(annotations, template->n_annotations, error) < 0)
        return error_wrap(error, "spec.template");
    return 0;
}

void
spec_place_marks(const SandboxSpec *spec, struct driver_sandbox *placement, struct arena *arena)
{
    const SandboxTemplate *template = template_of(spec);

    spec_add_environment(&placement->labels, arena, MAP_ENTRIES(template, labels),
                         template->n_labels);
    spec_add_environment(&placement->annotations, arena, MAP_ENTRIES(template, annotations),
                         template->n_annotations);
    if (!text_empty(template->runtime_class_name))
        placement->runtime_class = arena_strdup(arena, template->runtime_class_name);
}

static int
read_limit(const char *name, const Value *value, struct driver_sandbox *placement,
           struct error *error)
{
    const struct {
        const char *name;
        int (*parse)(const char *, uint64_t *, struct error *);
        uint64_t *limit;
    } limits[] = {
        { "cpu", number_parse_cpu, &placement->cpu_millicores },
        { "memory", number_parse_bytes, &placement->memory_bytes },
        { "ephemeral-storage", number_parse_bytes, &placement->disk_bytes },
    };
    cleanup_free char *field = xasprintf("spec.template.resources.limits.%s", name);
    cleanup_free char *text =
        value->kind_case == VALUE__KIND_NUMBER_VALUE
            ? xasprintf("%.15g", value->number_value)
            : xstrdup(value->kind_case == VALUE__KIND_STRING_VALUE ? value->string_value : "");

    for (size_t i = 0; i < COUNT(limits); i++) {
        if (!text_equal(name, limits[i].name))
            continue;
        if (limits[i].parse(text, limits[i].limit, error) < 0)
            return error_invalid(error, field, "%s", error->message);
        return *limits[i].limit == 0 ? error_invalid(error, field, "must be more than 0") : 0;
    }
    return error_invalid(error, field, "not one of: cpu, memory, ephemeral-storage");
}

static int
read_resources(const Struct *resources, struct driver_sandbox *placement, struct error *error)
{
    for (size_t i = 0; resources != NULL && i < resources->n_fields; i++) {
        const Value *section = resources->fields[i]->value;

        if (!text_equal(resources->fields[i]->key, "limits") ||
            section->kind_case != VALUE__KIND_STRUCT_VALUE)
            return error_invalid(error, "spec.template.resources",
                                 "\"%s\" is not enforced; only the map \"limits\" is",
                                 resources->fields[i]->key);

        for (size_t j = 0; j < section->struct_value->n_fields; j++) {
            const Struct__FieldsEntry *limit = section->struct_value->fields[j];

            if (read_limit(limit->key, limit->value, placement, error) < 0)
                return -1;
        }
    }
    return 0;
}

int
spec_place(const SandboxSpec *spec, struct driver_sandbox *placement, struct error *error)
{
    const SandboxTemplate *template = template_of(spec);
    const ResourceRequirements *requirements = spec->resource_requirements;

    placement->image = text_empty(template->image) ? NULL : template->image;
    if (requirements != NULL && requirements->gpu != NULL) {
        placement->gpus =
            requirements->gpu->optional_count_case != 0 ? requirements->gpu->count : 1;
        if (placement->gpus == 0)
            return error_invalid(error, "spec.resource_requirements.gpu.count",
                                 "must be more than 0");
    }
    return read_resources(template->resources, placement, error);
}

SandboxPolicy *
spec_choose_policy(const SandboxRecord *record, const Link__Hello *hello, struct arena *arena,
                   struct error *error)
{
    struct slice image_policy = { hello->image_policy.data, hello->image_policy.len };

    if (record->spec->policy != NULL)
        return record->spec->policy;
    if (!text_empty(hello->image_policy_error)) {
        error_set(error, ERROR_FAILED_PRECONDITION, "%s", hello->image_policy_error);
        return NULL;
    }
    if (image_policy.size == 0)
        return policy_default(arena);

    return policy_parse(arena, "/etc/openshell/policy.yaml", image_policy, NULL, error);
}

Link__Exec *
spec_main_process(const SandboxSpec *spec, struct arena *arena)
{
    Link__Exec *exec = wire_new(arena, &link__exec__descriptor);

    exec->command = spec->command;
    exec->n_command = spec->n_command;
    if (spec->tty)
        exec->terminal = wire_new(arena, &link__resize__descriptor);
    return exec;
}

static void
apply_policy(Link__Configure *configure, const SandboxPolicy *policy, struct arena *arena)
{
    const FilesystemPolicy *files = policy_filesystem(arena, policy);

    configure->read_only = files->read_only;
    configure->n_read_only = files->n_read_only;
    configure->read_write = files->read_write;
    configure->n_read_write = files->n_read_write;
    configure->include_workdir = files->include_workdir;
    configure->landlock_required =
        policy->landlock != NULL && text_equal(policy->landlock->compatibility, "hard_requirement");

    if (policy->process != NULL) {
        configure->user = policy->process->run_as_user;
        configure->group = policy->process->run_as_group;
    }
}

struct strings
spec_environment(const SandboxSpec *spec, struct arena *arena)
{
    const SandboxTemplate *template = template_of(spec);
    struct strings environment = { 0 };

    spec_add_environment(&environment, arena, MAP_ENTRIES(template, environment),
                         template->n_environment);
    spec_add_environment(&environment, arena, MAP_ENTRIES(spec, environment), spec->n_environment);
    return environment;
}

Link__Configure *
spec_configure(const SandboxRecord *record, const struct driver_link *image, struct arena *arena)
{
    Link__Configure *configure = wire_new(arena, &link__configure__descriptor);
    const SandboxSpec *spec = record->spec;
    const SandboxTerms *terms = terms_of(record);
    struct strings environment = spec_environment(spec, arena);

    apply_policy(configure, record->policy, arena);

    configure->authority = record->authority_certificate;
    configure->image_user = image->user == NULL ? "" : image->user;
    configure->former_uid = image->former_uid;
    configure->former_gid = image->former_gid;
    configure->image_workdir = image->workdir == NULL ? "" : image->workdir;
    configure->image_environment = image->environment.items;
    configure->n_image_environment = image->environment.count;

    if (!text_empty(spec->log_level))
        strings_add(&environment, arena,
                    arena_printf(arena, "OPENSHELL_LOG_LEVEL=%s", spec->log_level));
    configure->environment = environment.items;
    configure->n_environment = environment.count;

    bool has_main = spec->n_command > 0 && !record->main_exited;
    configure->skip_login = terms->skips_login;
    configure->hold_main = has_main && terms->require_approval;
    if (has_main && !configure->hold_main)
        configure->main = spec_main_process(spec, arena);
    return configure;
}
