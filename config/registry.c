#include "config/registry.h"

#include <dirent.h>
#include <jansson.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/folders.h"

#define MAX_FILE_SIZE MIB
#define MAX_NAME 128

#define ACTIVE_FILE "active_gateway"
#define METADATA_FILE "metadata.json"

bool
registry_has_login(const struct registration *gateway)
{
    return gateway->auth_mode != NULL && text_equal(gateway->auth_mode, "oidc");
}

int
registry_check_name(const char *name, struct error *error)
{
    char shown[MAX_NAME + 1];

    text_escape(shown, sizeof(shown), name);
    if (*name == '\0' || *name == '.' || strchr(name, '/') != NULL || !text_equal(shown, name) ||
        *name == ' ' || text_ends_with(name, " "))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "\"%s\" cannot name a gateway: use 1 to %d printable characters, with no "
                         "slash, no dot at the start and no space at either end",
                         shown, MAX_NAME);
    return 0;
}

char *
registry_folder(struct arena *arena, const char *name, struct error *error)
{
    const char *top = registry_check_name(name, error) < 0 ? NULL : folders_config(arena, error);

    return top == NULL ? NULL : arena_printf(arena, "%s/gateways/%s", top, name);
}

static bool
is_registered(const char *name)
{
    cleanup_arena struct arena scratch = { 0 };
    struct error ignored;
    const char *folder = registry_folder(&scratch, name, &ignored);

    return folder && access(arena_printf(&scratch, "%s/" METADATA_FILE, folder), F_OK) == 0;
}

static int
not_registered(const char *name, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    struct strings names = { 0 };

    if (registry_list(&scratch, &names, error) < 0)
        return -1;
    if (names.count == 0)
        return error_set(error, ERROR_NOT_FOUND,
                         "no gateway is registered as \"%s\"; start one with openshell-gateway",
                         name);
    return error_set(error, ERROR_NOT_FOUND, "no gateway is registered as \"%s\"; there are: %s",
                     name, text_join(&scratch, names.items, names.count, ", "));
}

/* A missing file gives NULL and no error. */
static int
read_text(struct arena *arena, const char *folder, const char *file, const char **text,
          struct error *error)
{
    cleanup_buffer struct buffer contents = { 0 };
    const char *path = arena_printf(arena, "%s/%s", folder, file);

    *text = NULL;
    if (file_read(AT_FDCWD, path, MAX_FILE_SIZE, &contents, error) < 0)
        return error->number == ENOENT ? 0 : -1;

    *text = arena_strdup(arena, text_unmarked(buffer_text(&contents)));
    return 0;
}

/* NULL removes the file. */
static int
write_text(const char *folder, const char *file, const char *text, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/%s", folder, file);
    cleanup_buffer struct buffer old = { 0 };
    struct stat status;

    if (text == NULL)
        return file_remove_tree(AT_FDCWD, path, error);

    if (stat(path, &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 &&
        file_read(AT_FDCWD, path, MAX_FILE_SIZE, &old, error) == 0 &&
        text_equal(buffer_text(&old), text))
        return 0;
    return file_replace(path, text, strlen(text), 0600, error);
}

/* Gives "" if none is selected. */
static const char *
read_selection(struct arena *arena, struct error *error)
{
    const char *top = folders_config(arena, error), *text;

    if (top == NULL || read_text(arena, top, ACTIVE_FILE, &text, error) < 0)
        return NULL;
    return text_empty(text) ? "" : text_split(arena, text, '\n').items[0];
}

static int
write_selection(const char *name, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *top = folders_config(&scratch, error);

    return top == NULL ? -1 : write_text(top, ACTIVE_FILE, name, error);
}

const char *
registry_active(struct arena *arena, struct error *error)
{
    const char *name = getenv("OPENSHELL_GATEWAY");

    if (text_empty(name))
        name = read_selection(arena, error);
    if (name != NULL && *name == '\0') {
        error_set(
            error, ERROR_NOT_FOUND,
            "no gateway is active; start one with openshell-gateway, join one with `openshell "
            "gateway join TOKEN`, or set OPENSHELL_GATEWAY to the name of one");
        return NULL;
    }
    return name;
}

static const char *
optional_text(struct arena *arena, const json_t *metadata, const char *key)
{
    const char *text = json_string_value(json_object_get(metadata, key));

    return text_empty(text) ? NULL : arena_strdup(arena, text);
}

static int
parse_metadata(struct arena *arena, const char *folder, const char *text,
               struct registration *gateway, struct error *error)
{
    json_error_t problem;
    json_auto_t *metadata = json_loads(text, JSON_REJECT_DUPLICATES, &problem);

    if (metadata == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s/" METADATA_FILE ":%d: %s", folder,
                         problem.line, problem.text);

    const char *endpoint = json_string_value(json_object_get(metadata, "gateway_endpoint"));
    const char *auth_mode = json_string_value(json_object_get(metadata, "auth_mode"));
    json_int_t port = json_integer_value(json_object_get(metadata, "gateway_port"));

    if (text_empty(endpoint))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s/" METADATA_FILE ": gateway_endpoint must be the gateway's URL",
                         folder);
    if (port < 0 || port > UINT16_MAX)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s/" METADATA_FILE ": gateway_port must be from 0 to 65535", folder);

    gateway->endpoint = arena_strdup(arena, endpoint);
    gateway->auth_mode = auth_mode == NULL ? NULL : arena_strdup(arena, auth_mode);
    gateway->workspace = optional_text(arena, metadata, "nacre_workspace");
    gateway->oidc = (struct registration_oidc){
        .issuer = optional_text(arena, metadata, "oidc_issuer"),
        .client_id = optional_text(arena, metadata, "oidc_client_id"),
        .audience = optional_text(arena, metadata, "oidc_audience"),
        .scopes = optional_text(arena, metadata, "oidc_scopes"),
    };
    gateway->port = (uint16_t)port;
    gateway->is_remote = json_is_true(json_object_get(metadata, "is_remote"));
    return 0;
}

int
registry_find(struct arena *arena, const char *name, struct registration *found,
              struct error *error)
{
    if (name == NULL && (name = registry_active(arena, error)) == NULL)
        return -1;

    struct registration gateway = { .name = arena_strdup(arena, name) };
    const char *folder = registry_folder(arena, name, error), *metadata;

    if (folder == NULL || read_text(arena, folder, METADATA_FILE, &metadata, error) < 0)
        return -1;
    if (metadata == NULL)
        return not_registered(name, error);

    if (parse_metadata(arena, folder, metadata, &gateway, error) < 0 ||
        read_text(arena, folder, "mtls/ca.crt", &gateway.ca, error) < 0 ||
        read_text(arena, folder, "mtls/tls.crt", &gateway.certificate, error) < 0 ||
        read_text(arena, folder, "mtls/tls.key", &gateway.key, error) < 0)
        return -1;
    *found = gateway;
    return 0;
}

int
registry_list(struct arena *arena, struct strings *names, struct error *error)
{
    const char *top = folders_config(arena, error);
    struct dirent **entries = NULL;

    if (top == NULL)
        return -1;

    const char *folder = arena_printf(arena, "%s/gateways", top);
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        return error_errno(error, "cannot list %s", folder);

    *names = (struct strings){ 0 };
    for (int i = 0; i < count; i++) {
        if (is_registered(entries[i]->d_name))
            strings_add(names, arena, arena_strdup(arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static char *
format_metadata(struct arena *arena, const struct registration *gateway, struct error *error)
{
    json_error_t problem;
    json_auto_t *metadata =
        json_pack_ex(&problem, 0, "{s:s, s:s, s:b, s:i, s:s*, s:s*, s:s*, s:s*, s:s*, s:s*}",
                     "name", gateway->name, "gateway_endpoint", gateway->endpoint, "is_remote",
                     gateway->is_remote, "gateway_port", gateway->port, "auth_mode",
                     gateway->auth_mode, "nacre_workspace", gateway->workspace, "oidc_issuer",
                     gateway->oidc.issuer, "oidc_client_id", gateway->oidc.client_id,
                     "oidc_audience", gateway->oidc.audience, "oidc_scopes", gateway->oidc.scopes);

    if (metadata == NULL) {
        error_set(error, ERROR_INVALID_ARGUMENT, "cannot register %s: %s", gateway->name,
                  problem.text);
        return NULL;
    }

    cleanup_free char *text = must_allocate(json_dumps(metadata, JSON_INDENT(2)));
    return arena_printf(arena, "%s\n", text);
}

int
registry_write(const struct registration *gateway, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *folder = registry_folder(&scratch, gateway->name, error);
    const char *metadata = folder == NULL ? NULL : format_metadata(&scratch, gateway, error);

    if (metadata == NULL ||
        file_make_folders(AT_FDCWD, arena_printf(&scratch, "%s/mtls", folder), 0700, error) < 0)
        return -1;

    /* The metadata goes last: a client that sees it also sees the keys that belong to it. */
    if (write_text(folder, "mtls/ca.crt", gateway->ca, error) < 0 ||
        write_text(folder, "mtls/tls.key", gateway->key, error) < 0 ||
        write_text(folder, "mtls/tls.crt", gateway->certificate, error) < 0)
        return -1;
    return write_text(folder, METADATA_FILE, metadata, error);
}

int
registry_remove(const char *name, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *folder = registry_folder(&scratch, name, error);
    const char *selected = folder == NULL ? NULL : read_selection(&scratch, error);

    if (selected == NULL)
        return -1;
    if (access(folder, F_OK) < 0)
        return not_registered(name, error);

    if (text_equal(selected, name) && write_selection(NULL, error) < 0)
        return -1;
    return file_remove_tree(AT_FDCWD, folder, error);
}

int
registry_withdraw(const char *name, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *folder = registry_folder(&scratch, name, error);

    return folder == NULL ? -1 : write_text(folder, METADATA_FILE, NULL, error);
}

int
registry_select(const char *name, struct error *error)
{
    if (registry_check_name(name, error) < 0)
        return -1;
    return is_registered(name) ? write_selection(name, error) : not_registered(name, error);
}

int
registry_select_if_none(const char *name, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *selected = read_selection(&scratch, error);

    if (selected == NULL)
        return -1;
    return is_registered(selected) ? 0 : registry_select(name, error);
}
