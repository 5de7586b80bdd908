#include "gateway/snapshot/origin.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/sandbox/spec.h"

static Value *
add_field(Struct *object, const char *key, struct arena *arena)
{
    Struct__FieldsEntry **fields = arena_alloc(arena, object->n_fields + 1, sizeof(void *));
    Struct__FieldsEntry *field = wire_new(arena, &struct__fields_entry__descriptor);

    for (size_t i = 0; i < object->n_fields; i++)
        fields[i] = object->fields[i];
    fields[object->n_fields++] = field;
    object->fields = fields;

    field->key = key;
    return field->value = wire_new(arena, &value__descriptor);
}

/* The resources have been checked, so their only field is "limits". */
static void
limit_disk(SandboxTemplate *template, uint64_t bytes, struct arena *arena)
{
    if (template->resources == NULL)
        template->resources = wire_new(arena, &struct__descriptor);
    if (template->resources->n_fields == 0) {
        Value *limits = add_field(template->resources, "limits", arena);

        limits->kind_case = VALUE__KIND_STRUCT_VALUE;
        limits->struct_value = wire_new(arena, &struct__descriptor);
    }

    Struct *limits = template->resources->fields[0]->value->struct_value;
    Value *size = add_field(limits, "ephemeral-storage", arena);
    size->kind_case = VALUE__KIND_STRING_VALUE;
    size->string_value = arena_printf(arena, "%" PRIu64, bytes);
}

static const char *
disagreement(const SnapshotRecord *origin, const char *driver, const struct driver_sandbox *asked)
{
    if (driver != NULL && !text_equal(driver, origin->driver))
        return "driver";
    if (asked->image != NULL && !text_equal(asked->image, origin->image))
        return "image";
    if (asked->disk_bytes != 0 && asked->disk_bytes != origin->disk_bytes)
        return "disk limit";
    return NULL;
}

int
origin_apply(const SnapshotRecord *origin, SandboxRecord *record, struct arena *arena,
             struct error *error)
{
    SandboxSpec *spec = record->spec;
    struct driver_sandbox asked = { 0 };

    if (spec_place(spec, &asked, error) < 0)
        return -1;

    const char *fault = disagreement(origin, record->driver, &asked);
    if (fault != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a copy has the %s of the sandbox that it was made from; ask for no other",
                         fault);

    spec->template_ = spec->template_ != NULL ? wire_copy(spec->template_, arena)
                                              : wire_new(arena, &sandbox_template__descriptor);
    spec->template_->image = origin->image;
    if (asked.disk_bytes != origin->disk_bytes)
        limit_disk(spec->template_, origin->disk_bytes, arena);

    /* Never the policy among the files, which a command may have written. */
    if (spec->policy == NULL)
        spec->policy = origin->policy;

    record->driver = origin->driver;
    record->terms = origin->terms;
    record->snapshot = origin->id;
    record->is_fork = text_empty(origin->name);
    return 0;
}
