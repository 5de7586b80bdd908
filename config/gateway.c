#include "config/gateway.h"

#include "base/file.h"
#include "base/text.h"
#include "base/yaml_tree.h"
#include "config/folders.h"
#include "config/lacking.h"
#include "config/settings.h"

#define MAX_LIST_ITEMS 256

static const struct flag general_flags[] = {
    { "config", 0, "FILE", "OPENSHELL_GATEWAY_CONFIG", "YAML file with any of the settings above" },
    { "help", 'h', NULL, NULL, "Print this help" },
    { "version", 'V', NULL, NULL, "Print the version" },
    { .name = "report-host" },
    { 0 },
};

struct loader {
    struct gateway_config config;
    struct arena *arena;
    const char *folder; /* what relative paths start from */
};

static size_t
count_settings(void)
{
    size_t count = 0;

    while (gateway_settings[count].flag.name != NULL)
        count++;
    return count;
}

static void *
field_of(struct loader *loader, const struct setting *setting)
{
    return (char *)&loader->config + setting->offset;
}

/* A list from a stronger source replaces the one from a weaker source. */
static void
start_setting(struct loader *loader, const struct setting *setting)
{
    if (setting->is_list)
        *(struct strings *)field_of(loader, setting) = (struct strings){ 0 };
}

static int
assign_one(struct loader *loader, const struct setting *setting, const char *text,
           struct error *error)
{
    struct assignment to = { loader->arena, text, loader->folder, field_of(loader, setting) };

    if (*text == '\0' && !setting->may_be_empty)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a value is empty");
    if (setting->is_list && ((struct strings *)to.field)->count >= MAX_LIST_ITEMS)
        return error_set(error, ERROR_INVALID_ARGUMENT, "over the limit of %d items",
                         MAX_LIST_ITEMS);

    if (to.field != &loader->config.db_url)
        strings_add(&loader->config.assigned, loader->arena,
                    arena_printf(loader->arena, "%s=%s", setting->flag.name, text));
    return setting->assign(&to, error);
}

static int
assign(struct loader *loader, const struct setting *setting, const char *text, struct error *error)
{
    if (!setting->is_list || *text == '\0')
        return assign_one(loader, setting, text, error);

    struct strings items = text_split(loader->arena, text, setting->has_commas ? '\n' : ',');
    for (size_t i = 0; i < items.count; i++) {
        if (assign_one(loader, setting, items.items[i], error) < 0)
            return -1;
    }
    return 0;
}

static int
assign_scalar(struct loader *loader, const struct setting *setting, const struct yaml_node *node,
              struct error *error)
{
    const char *text;

    if (yaml_text(node, &text, error) < 0)
        return -1;
    if (assign(loader, setting, text, error) < 0)
        return yaml_error(node, error, "%s", error->message);
    return 0;
}

static int
assign_node(struct loader *loader, const struct setting *setting, const struct yaml_node *node,
            struct error *error)
{
    if (node == NULL || node->kind == YAML_NULL)
        return 0;

    start_setting(loader, setting);
    if (!setting->is_list || node->kind != YAML_LIST)
        return assign_scalar(loader, setting, node, error);

    if (node->count == 0 && setting->fallback != NULL)
        return yaml_error(node, error, "list at least one, such as %s", setting->fallback);
    for (const struct yaml_node *item = node->first; item != NULL; item = item->next) {
        if (assign_scalar(loader, setting, item, error) < 0)
            return -1;
    }
    return 0;
}

static struct strings
yaml_keys(struct arena *arena)
{
    struct strings keys = { 0 };

    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++) {
        char *key = arena_strdup(arena, setting->flag.name);

        for (char *dash = key; (dash = strchr(dash, '-')) != NULL;)
            *dash = '_';
        strings_add(&keys, arena, key);
    }
    return keys;
}

static int
apply_text(struct loader *loader, const char *path, const void *text, size_t size,
           struct error *error)
{
    struct arena *arena = loader->arena;
    struct strings keys = yaml_keys(arena);

    const struct yaml_node *root = yaml_tree_parse(arena, path, text, size, error);
    if (root == NULL || yaml_check_keys(root, keys.items, keys.count, error) < 0)
        return -1;

    const char *slash = strrchr(path, '/');
    loader->folder = arena_copy(arena, path, slash == NULL ? 0 : (size_t)(slash + 1 - path));
    for (size_t i = 0; i < keys.count; i++) {
        if (assign_node(loader, &gateway_settings[i], yaml_get(root, keys.items[i]), error) < 0)
            return -1;
    }
    loader->folder = "";
    return 0;
}

static int
apply_file(struct loader *loader, const char *path, struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };

    if (text_ends_with(path, ".toml"))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s: the configuration is YAML, not TOML; convert it with "
                         "openshell-gateway import-config",
                         path);
    if (file_read(AT_FDCWD, path, YAML_MAX_SIZE, &text, error) < 0)
        return -1;

    loader->config.has_file = true;
    return apply_text(loader, path, text.data, text.size, error);
}

static int
apply_defaults(struct loader *loader, struct error *error)
{
    const char *state = folders_state(loader->arena, error);

    if (state == NULL)
        return -1;
    loader->config.state_folder = state;
    loader->config.db_url = arena_printf(loader->arena, "sqlite:%s/gateway.db", state);
    loader->config.vm.kernel = arena_printf(loader->arena, "%s/vm-kernel", state);

    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++) {
        if (setting->fallback != NULL && assign(loader, setting, setting->fallback, error) < 0)
            return -1;
    }
    return 0;
}

static int
apply_flag_or_variable(struct loader *loader, const struct setting *setting,
                       const struct options *options, struct error *error)
{
    struct strings given = options_all(options, loader->arena, setting->flag.name);
    const char *variable = given.count > 0 ? NULL : getenv(setting->flag.variable);

    if (given.count > 0 || !text_empty(variable))
        start_setting(loader, setting);

    for (size_t i = 0; i < given.count; i++) {
        bool is_switch = setting->flag.value == NULL;

        if (assign(loader, setting, is_switch ? "true" : given.items[i], error) < 0)
            return error_wrap(error, "--%s", setting->flag.name);
    }
    if (!text_empty(variable) && assign(loader, setting, variable, error) < 0)
        return error_wrap(error, "%s", setting->flag.variable);
    return 0;
}

static int
parse_flags(struct options *options, struct arena *arena, int argc, char *const *argv,
            struct error *error)
{
    size_t count = count_settings();
    struct flag *flags = arena_alloc(arena, count + 1, sizeof(*flags));
    const struct flag *tables[] = { flags, general_flags, lacking_flags(arena), NULL };

    /* The variables are read later, so that an error can tell one from its flag. */
    for (size_t i = 0; i < count; i++) {
        flags[i] = gateway_settings[i].flag;
        flags[i].variable = NULL;
    }
    if (options_parse(options, arena, tables, argc, argv, error) < 0)
        return -1;

    const struct strings *extra = options->operands.count ? &options->operands : &options->trailing;
    if (extra->count > 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "unexpected argument \"%s\"; --help lists the flags", extra->items[0]);
    return 0;
}

static int
check_together(const struct gateway_config *config, struct error *error)
{
    if (config->tls_cert != NULL && config->tls_key == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the certificate %s needs its key: set --tls-key", config->tls_cert);
    if (config->tls_key != NULL && config->tls_cert == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the key %s needs its certificate: set --tls-cert", config->tls_key);
    if (text_empty(config->oidc.admin_role) != text_empty(config->oidc.user_role))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "--oidc-admin-role and --oidc-user-role are both set, or both empty");
    if (config->compute_driver_socket != NULL && !strings_contain(&config->drivers, "external"))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "--compute-driver-socket is for the driver \"external\": name that in "
                         "--drivers");
    return 0;
}

int
gateway_config_load(struct gateway_config *config, struct arena *arena, int argc, char *const *argv,
                    struct error *error)
{
    struct loader loader = { .arena = arena, .folder = "" };
    struct options options;

    if (parse_flags(&options, arena, argc, argv, error) < 0)
        return -1;

    loader.config.show_help = options_has(&options, "help");
    loader.config.show_version = options_has(&options, "version");
    if (loader.config.show_help || loader.config.show_version) {
        *config = loader.config;
        return 0;
    }

    loader.config.report_host = options_has(&options, "report-host");

    const char *file = options_get(&options, "config");
    if (file != NULL && *file == '\0')
        return error_set(error, ERROR_INVALID_ARGUMENT, "--config: a value is empty");
    if (lacking_apply(&options, arena, error) < 0 || apply_defaults(&loader, error) < 0 ||
        (file && apply_file(&loader, file, error) < 0))
        return -1;

    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++) {
        if (apply_flag_or_variable(&loader, setting, &options, error) < 0)
            return -1;
    }
    if (check_together(&loader.config, error) < 0)
        return -1;

    *config = loader.config;
    return 0;
}

int
gateway_config_check(const char *text, bool is_whole, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    struct loader loader = { .arena = &scratch, .folder = "" };

    if (apply_defaults(&loader, error) < 0 ||
        apply_text(&loader, "YAML", text, strlen(text), error) < 0)
        return -1;
    return is_whole ? check_together(&loader.config, error) : 0;
}

void
gateway_config_print_help(FILE *out)
{
    cleanup_arena struct arena scratch = { 0 };

    (void)fputs("Runs sandboxes for OpenShell's clients. It needs no flags and no set-up.\n\n"
                "Usage: openshell-gateway [FLAGS]\n"
                "       openshell-gateway import-config --help\n"
                "       openshell-gateway backup --help\n"
                "       openshell-gateway restore --help\n"
                "       openshell-gateway generate-certs --help\n\n",
                out);

    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++) {
        struct flag row[2] = { setting->flag };

        if (setting->fallback != NULL)
            row->help = arena_printf(&scratch, "%s [default: %s]", row->help, setting->fallback);
        options_print_help(row, out);
    }
    options_print_help(general_flags, out);

    (void)fputs("\nA flag beats a variable, which beats the file. In the file, --bind-address is "
                "bind_address.\n\n"
                "Example: openshell-gateway --bind-address 0.0.0.0 --server-san gw.example.com\n",
                out);
}
