#include "config/import/import.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "config/gateway.h"
#include "config/import/carry.h"
#include "config/import/toml.h"

#define FOREIGN_DRIVER "a driver that was written for OpenShell starts its supervisor, not Nacre's"

struct importer {
    struct draft draft;
    const char *folder;
    const struct yaml_node *driver_tables; /* or NULL */
    struct strings drivers;                /* those that are carried over */
};

static const char *
common_driver(const char *name)
{
    static const char *const names[] = { "docker", "podman", "kubernetes", "vm" };

    for (size_t i = 0; name != NULL && i < COUNT(names); i++) {
        if (strcasecmp(name, names[i]) == 0)
            return names[i];
    }
    return NULL;
}

static void
add_driver(struct importer *importer, const struct yaml_node *node)
{
    const char *name = common_driver(node->text);

    if (name == NULL)
        draft_leave_out(&importer->draft, node, FOREIGN_DRIVER);
    else if (!strings_contain(&importer->drivers, name))
        strings_add(&importer->drivers, importer->draft.arena, name);
}

/* OpenShell looks for a cluster or an engine. The file's only table shows which it found. */
static void
infer_driver(struct importer *importer)
{
    const struct yaml_node *tables = importer->driver_tables;

    if (tables == NULL || tables->count != 1)
        return;

    const char *name = common_driver(tables->first->key);
    if (name != NULL && !text_equal(name, "vm")) {
        strings_add(&importer->drivers, importer->draft.arena, name);
        draft_remark(&importer->draft, tables->first, "taken as the driver, since none is named");
    }
}

static int
choose_drivers(struct importer *importer, const struct yaml_node *openshell, struct error *error)
{
    const struct yaml_node *gateway = yaml_get(openshell, "gateway");
    const struct yaml_node *one = yaml_get(gateway, "compute_driver");
    const struct yaml_node *list = yaml_get(gateway, "compute_drivers");

    if (list != NULL && yaml_expect(list, YAML_LIST, error) < 0)
        return -1;

    if (one != NULL)
        add_driver(importer, one);
    for (const struct yaml_node *item = list ? list->first : NULL; item != NULL; item = item->next)
        add_driver(importer, item);
    if (one == NULL && (list == NULL || list->count == 0))
        infer_driver(importer);

    if (importer->drivers.count > 0)
        return draft_put_list(&importer->draft, "drivers", &importer->drivers, error);
    draft_remark(&importer->draft, openshell,
                 "Nacre looks for no engine or cluster: until you set drivers, it uses local");
    return 0;
}

/* In OpenShell, as here, an empty value mostly stands for the default. */
static bool
asks_for_nothing(const struct import_key *key, const struct yaml_node *node)
{
    if (node->kind != YAML_SCALAR)
        return node->kind == YAML_LIST && node->count == 0;
    return *node->text == '\0' || (key->usual != NULL && text_equal(node->text, key->usual));
}

static void
import_key(struct importer *importer, const struct import_key *key, const struct yaml_node *node)
{
    struct draft *draft = &importer->draft;
    const char *reason = key->reason;
    struct error error;

    if (key->driver != NULL && !strings_contain(&importer->drivers, key->driver))
        reason = arena_printf(draft->arena, "in Nacre it is for the driver %s", key->driver);
    else if (key->setting != NULL && carry_value(draft, key, node, importer->folder, &error) < 0)
        reason = error.message;

    if (reason != NULL && !asks_for_nothing(key, node))
        draft_leave_out(draft, node, reason);
    if (reason == NULL && key->remark != NULL)
        draft_remark(draft, node, key->remark);
}

static void
import_node(struct importer *importer, const struct yaml_node *node)
{
    const struct import_key *key = import_key_of(node);

    if (key != NULL) {
        import_key(importer, key, node);
    } else if (node->kind != YAML_MAP) {
        draft_leave_out(&importer->draft, node, "Nacre has no such setting");
    } else if (node != importer->driver_tables) {
        for (const struct yaml_node *member = node->first; member != NULL; member = member->next)
            import_node(importer, member);
    }
}

/* These come first, since a driver's key overrides the gateway's of the same name. */
static void
import_driver_tables(struct importer *importer)
{
    const struct yaml_node *tables = importer->driver_tables;

    for (size_t i = 0; i < importer->drivers.count; i++) {
        const struct yaml_node *table = yaml_get(tables, importer->drivers.items[i]);

        if (table != NULL)
            import_node(importer, table);
    }

    if (tables == NULL || tables->kind != YAML_MAP)
        return;
    for (const struct yaml_node *table = tables->first; table != NULL; table = table->next) {
        if (!strings_contain(&importer->drivers, table->key))
            draft_leave_out(&importer->draft, table,
                            common_driver(table->key) ? "the gateway does not use this driver"
                                                      : FOREIGN_DRIVER);
    }
}

static int
check_root(const struct yaml_node *root, const struct yaml_node *openshell, struct error *error)
{
    const struct yaml_node *version = yaml_get(openshell, "version");
    uint64_t number;

    if (root->count > 0 && (openshell == NULL || openshell->kind != YAML_MAP))
        return yaml_error(root, error, "OpenShell's gateway.toml has its keys below [openshell]");
    return version == NULL ? 0 : yaml_number(version, 1, 2, &number, error);
}

static int
compare(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Numbers count as such, so reports come in the order of the file's lines. */
static struct strings
sorted(struct strings list)
{
    if (list.count > 0)
        qsort((void *)list.items, list.count, sizeof(*list.items), compare);
    return list;
}

int
import_config(struct imported *imported, struct arena *arena, const char *file, const void *text,
              size_t size, const char *folder, struct error *error)
{
    const struct yaml_node *root = toml_parse(arena, file, text, size, error);
    const struct yaml_node *openshell = yaml_get(root, "openshell");
    struct importer importer = {
        { .arena = arena }, folder, yaml_get(openshell, "drivers"), { 0 }
    };

    if (root == NULL || check_root(root, openshell, error) < 0 ||
        choose_drivers(&importer, openshell != NULL ? openshell : root, error) < 0)
        return -1;
    import_driver_tables(&importer);
    import_node(&importer, root);

    struct strings lines = sorted(importer.draft.lines);
    strings_add(&lines, arena, "");

    const char *yaml = text_join(arena, lines.items, lines.count, "\n");
    if (gateway_config_check(yaml, true, error) < 0)
        return error_wrap(error, "%s", file);

    *imported =
        (struct imported){ yaml, sorted(importer.draft.left_out), sorted(importer.draft.remarks) };
    return 0;
}
