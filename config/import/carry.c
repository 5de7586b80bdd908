#include "config/import/carry.h"

#include "base/host.h"
#include "base/text.h"

static int
split_listener(struct arena *arena, const char *text, const char **address, const char **port,
               struct error *error)
{
    if (host_split(arena, text, address, port, error) < 0 ||
        (*address = host_address(arena, *address)) == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "expected ADDRESS:PORT, as in 0.0.0.0:80");
    return 0;
}

static int
carry_listener(struct draft *draft, const struct yaml_node *node, const char *setting,
               struct error *error)
{
    const char *address, *port;

    if (split_listener(draft->arena, node->text, &address, &port, error) < 0 ||
        draft_put(draft, setting, port, error) < 0)
        return -1;
    return draft_put(draft, "bind_address", address, error);
}

/* These ports are on bind_address and ask for no certificate, so none may become wider. */
static int
carry_side_listener(struct draft *draft, const struct yaml_node *node, const char *setting,
                    struct error *error)
{
    const struct yaml_node *bound = yaml_get(node->parent, "bind_address");
    const char *shared, *address, *port;

    if (bound == NULL || bound->text == NULL ||
        split_listener(draft->arena, bound->text, &shared, &port, error) < 0)
        shared = "127.0.0.1";
    if (split_listener(draft->arena, node->text, &address, &port, error) < 0)
        return -1;

    const char *moved =
        arena_printf(draft->arena, "%s listens on the gateway's address, %s", setting, shared);
    if (yaml_get(node->parent, "metrics_tls") != NULL && text_equal(setting, "metrics_port"))
        return error_set(error, ERROR_UNIMPLEMENTED, "metrics_port would not have metrics_tls");
    if (!text_equal(address, shared) && !host_is_any(address) && !host_is_loopback(shared))
        return error_set(error, ERROR_UNIMPLEMENTED, "%s, which others may reach", moved);
    if (draft_put(draft, setting, port, error) < 0)
        return -1;

    if (!text_equal(address, shared))
        draft_remark(draft, node, moved);
    return 0;
}

static int
carry_path(struct draft *draft, const struct yaml_node *node, const char *setting,
           const char *folder, struct error *error)
{
    bool is_relative = *node->text != '/' && *node->text != '\0';
    const char *path =
        is_relative ? arena_printf(draft->arena, "%s/%s", folder, node->text) : node->text;

    if (draft_put(draft, setting, path, error) < 0)
        return -1;
    if (is_relative)
        draft_remark(draft, node, "the path was taken from the current folder");
    return 0;
}

static int
carry_list(struct draft *draft, const struct yaml_node *list, const char *setting,
           struct error *error)
{
    struct strings items = { 0 };

    for (const struct yaml_node *item = list->first; item != NULL; item = item->next) {
        if (item->kind != YAML_SCALAR)
            return error_set(error, ERROR_INVALID_ARGUMENT, "expected a list of text");
        strings_add(&items, draft->arena, item->text);
    }
    return draft_put_list(draft, setting, &items, error);
}

int
carry_value(struct draft *draft, const struct import_key *key, const struct yaml_node *node,
            const char *folder, struct error *error)
{
    if (node->kind == YAML_LIST && key->form == IMPORT_SAME)
        return carry_list(draft, node, key->setting, error);
    if (node->kind != YAML_SCALAR)
        return error_set(error, ERROR_INVALID_ARGUMENT, "expected a single value");

    switch (key->form) {
    case IMPORT_PATH:
        return carry_path(draft, node, key->setting, folder, error);
    case IMPORT_LISTENER:
        return carry_listener(draft, node, key->setting, error);
    case IMPORT_SIDE_LISTENER:
        return carry_side_listener(draft, node, key->setting, error);
    case IMPORT_ALWAYS_NEVER:
        if (!text_equal(node->text, "true") && !text_equal(node->text, "false"))
            return error_set(error, ERROR_INVALID_ARGUMENT, "expected true or false");
        return draft_put(draft, key->setting, *node->text == 't' ? "always" : "never", error);
    default:
        return draft_put(draft, key->setting, node->text, error);
    }
}
