#include "gateway/template/templates.h"

#include "gateway/driver/drivers.h"
#include "proto/annotations.h"
#include "proto/map.h"

static struct collection templates = { .kind = "template", .type = &template_record__descriptor };

int
templates_load(struct error *error)
{
    return collection_load(&templates, error);
}

const SandboxWorkloadTemplate *
template_get(const char *workspace, const char *name)
{
    const TemplateRecord *record = collection_get(&templates, workspace, name);

    return record == NULL ? NULL : record->template_;
}

const SandboxWorkloadTemplate *
template_find(const char *workspace, const char *name, struct error *error)
{
    const SandboxWorkloadTemplate *template = template_get(workspace, name);

    if (template == NULL)
        error_set(error, ERROR_NOT_FOUND,
                  "sandbox template \"%.256s\" not found; see `openshell sandbox template list`",
                  name);
    return template;
}

struct records
templates_list(const char *workspace, struct arena *arena)
{
    return collection_list(&templates, workspace, NULL, arena);
}

const char *
template_driver(const SandboxWorkloadTemplate *template)
{
    const char *driver = MAP_GET(template->metadata, annotations, ANNOTATION_DRIVER);

    return driver != NULL ? driver : drivers_at(0)->type->name;
}

int
templates_check_room(const char *workspace, const char *name, struct error *error)
{
    if (template_get(workspace, name) != NULL)
        return error_set(error, ERROR_ALREADY_EXISTS, "sandbox template \"%s\" already exists",
                         name);
    if (collection_size(&templates) >= TEMPLATES_MAX)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway has %d sandbox templates, which is the limit", TEMPLATES_MAX);
    return 0;
}

int
templates_check_vacant(const char *workspace, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct records inside = templates_list(workspace, &arena);

    if (inside.count == 0)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "workspace \"%s\" still has sandbox templates, such as \"%s\"; delete them "
                     "first",
                     workspace,
                     ((const TemplateRecord *)inside.items[0])->template_->metadata->name);
}

void
template_add(struct transaction *transaction, SandboxWorkloadTemplate *template)
{
    TemplateRecord record = TEMPLATE_RECORD__INIT;

    record.template_ = template;
    record.serial = collection_next_serial(&templates);
    transaction_put(transaction, &templates, template->metadata->workspace,
                    template->metadata->name, &record);
}

void
template_remove(struct transaction *transaction, const char *workspace, const char *name)
{
    transaction_remove(transaction, &templates, workspace, name);
}
