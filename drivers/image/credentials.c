#include "drivers/image/credentials.h"

#include <pwd.h>

#include "base/base64.h"
#include "base/text.h"
#include "drivers/image/credential_helper.h"
#include "drivers/json.h"

#define DOCKER_HUB_SERVER "https://index.docker.io/v1/"

/* The variable's value, or else `fallback` in the user's home. */
static const char *
folder_of(struct arena *arena, const char *variable, const char *fallback)
{
    const char *folder = getenv(variable), *home = getenv("HOME");
    struct passwd entry, *user = NULL;
    char scratch[4096];

    if (!text_empty(folder))
        return folder;
    if (text_empty(home)) {
        (void)getpwuid_r(getuid(), &entry, scratch, sizeof(scratch), &user);
        home = user != NULL ? user->pw_dir : "";
    }
    return arena_printf(arena, "%s/%s", home, fallback);
}

const char *
credentials_docker_folder(struct arena *arena)
{
    return folder_of(arena, "DOCKER_CONFIG", ".docker");
}

const char *
credentials_server_address(const char *registry)
{
    return text_equal(registry, REFERENCE_DOCKER_HUB) ? DOCKER_HUB_SERVER : registry;
}

static struct strings
list_files(struct arena *arena)
{
    const char *chosen = getenv("REGISTRY_AUTH_FILE"), *runtime = getenv("XDG_RUNTIME_DIR");
    const char *config = folder_of(arena, "XDG_CONFIG_HOME", ".config");
    struct strings files = { 0 };

    if (text_empty(chosen) && !text_empty(runtime))
        chosen = arena_printf(arena, "%s/containers/auth.json", runtime);
    if (text_empty(chosen))
        chosen = arena_printf(arena, "/run/containers/%u/auth.json", getuid());

    /* Podman's own default lies in a folder that is often root's alone. */
    if (access(chosen, F_OK) == 0)
        strings_add(&files, arena, chosen);
    strings_add(&files, arena, arena_printf(arena, "%s/containers/auth.json", config));
    strings_add(&files, arena,
                arena_printf(arena, "%s/config.json", credentials_docker_folder(arena)));
    return files;
}

/* A key is a registry, a URL on it, or (for Podman) a registry and a part of a repository. */
struct scope {
    const char *registry;
    const char *path;
};

static struct scope
scope_of(struct arena *arena, const char *key)
{
    const char *scheme = strstr(key, "://");
    const char *host = scheme != NULL ? scheme + strlen("://") : key;
    const char *slash = strchrnul(host, '/');

    return (struct scope){
        reference_normal_registry(arena, arena_copy(arena, host, (size_t)(slash - host))),
        scheme != NULL || *slash == '\0' ? "" : slash + 1,
    };
}

static bool
covers(struct scope scope, const struct reference *reference)
{
    const char *rest = text_after(reference->repository, scope.path);

    return text_equal(scope.registry, reference->registry) && rest != NULL &&
           (*scope.path == '\0' || *rest == '\0' || *rest == '/');
}

static json_t *
most_specific(struct arena *arena, json_t *entries, const struct reference *reference)
{
    json_t *best = NULL, *entry;
    size_t best_length = 0;
    const char *key;

    json_object_foreach(entries, key, entry) {
        struct scope scope = scope_of(arena, key);

        /* A helper leaves an empty entry behind, to mark the login. */
        if (!covers(scope, reference) || (json_is_object(entry) && json_object_size(entry) == 0))
            continue;
        if (best == NULL || strlen(scope.path) > best_length) {
            best = entry;
            best_length = strlen(scope.path);
        }
    }
    return best;
}

static int
read_entry(struct credentials *credentials, struct arena *arena, const json_t *entry,
           struct error *error)
{
    const char *token = json_text_at(entry, "identitytoken");
    const char *user = json_text_at(entry, "username"), *password = json_text_at(entry, "password");
    const char *encoded = json_text_at(entry, "auth");
    cleanup_buffer struct buffer pair = { 0 };

    if (!text_empty(token)) {
        *credentials = (struct credentials){ .identity_token = arena_strdup(arena, token) };
        return 1;
    }

    if (!text_empty(encoded)) {
        char *colon = base64_decode(&pair, encoded) ? strchr(buffer_text(&pair), ':') : NULL;

        if (colon == NULL)
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "\"auth\" is not USER:PASSWORD in base64; log in again");

        /* A pair that was encoded by hand with `echo` ends in a line break. */
        for (char *end = strchr(colon, '\0'); end[-1] == '\n' || end[-1] == '\r'; end--)
            end[-1] = '\0';
        *colon = '\0';
        user = (const char *)pair.data;
        password = colon + 1;
    }

    if (text_empty(user) && text_empty(password))
        return 0;
    *credentials = (struct credentials){ .user = arena_strdup(arena, user),
                                         .password = arena_strdup(arena, password) };
    return 1;
}

static int
search_settings(struct credentials *credentials, struct arena *arena, const json_t *settings,
                const struct reference *reference, struct error *error)
{
    const char *helper =
        json_string_value(most_specific(arena, json_at(settings, "credHelpers"), reference));
    int found = 0;

    if (helper == NULL)
        helper = json_text_at(settings, "credsStore");
    if (!text_empty(helper))
        found = credential_helper_get(credentials, arena, helper,
                                      credentials_server_address(reference->registry), error);
    if (found != 0)
        return found;

    const json_t *entry = most_specific(arena, json_at(settings, "auths"), reference);
    return read_entry(credentials, arena, entry, error);
}

int
credentials_find(struct credentials *credentials, struct arena *arena,
                 const struct reference *reference, struct error *error)
{
    struct strings files = list_files(arena);

    *credentials = (struct credentials){ 0 };
    for (size_t i = 0; i < files.count; i++) {
        json_auto_t *settings = json_read_settings(files.items[i], error);
        if (settings == NULL)
            return -1;

        int found = search_settings(credentials, arena, settings, reference, error);
        if (found < 0)
            return error_wrap(error, "the login for %s in %s", reference->registry, files.items[i]);
        if (found > 0)
            return 1;
    }
    return 0;
}

int
credentials_list_registries(struct strings *registries, struct arena *arena, struct error *error)
{
    static const char *const sections[] = { "auths", "credHelpers" };
    struct strings files = list_files(arena);
    json_auto_t *seen = json_object();
    const char *key;
    json_t *entry;

    for (size_t i = 0; i < files.count; i++) {
        json_auto_t *settings = json_read_settings(files.items[i], error);
        if (settings == NULL)
            return -1;

        for (size_t j = 0; j < COUNT(sections); j++) {
            json_object_foreach(json_at(settings, sections[j]), key, entry)
                json_object_set_new(seen, scope_of(arena, key).registry, json_true());
        }
    }

    json_object_foreach(seen, key, entry)
        strings_add(registries, arena, arena_strdup(arena, key));
    return 0;
}
