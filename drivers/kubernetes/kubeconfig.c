#include "drivers/kubernetes/kubeconfig.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define MAX_NAMESPACE_FILE KIB

struct reader {
    struct arena *arena;
    const struct yaml_node *const *files;
    size_t count;
};

/* NULL if it is absent, empty or no text. */
static const char *
text_at(const struct yaml_node *map, const char *key)
{
    const struct yaml_node *node = yaml_get(map, key);

    return node != NULL && node->kind == YAML_SCALAR && !text_empty(node->text) ? node->text : NULL;
}

static const struct yaml_node *
first_at(const struct yaml_node *map, const char *key)
{
    const struct yaml_node *list = yaml_get(map, key);

    return list != NULL && list->kind == YAML_LIST ? list->first : NULL;
}

static int
read_flag(const struct yaml_node *map, const char *key, bool *value, struct error *error)
{
    return text_at(map, key) == NULL ? 0 : yaml_bool(yaml_get(map, key), value, error);
}

static const char *
beside_file(struct arena *arena, const struct yaml_node *node, const char *path)
{
    const char *slash = strrchr(node->file, '/');

    if (path == NULL || path[0] == '/' || slash == NULL)
        return path;
    return arena_printf(arena, "%.*s/%s", (int)(slash - node->file), node->file, path);
}

/* The cluster, user or context that `map` names under `key`. */
static const struct yaml_node *
follow(const struct reader *reader, const struct yaml_node *map, const char *key, const char *kind,
       struct error *error)
{
    const char *name = text_at(map, key), *list = arena_printf(reader->arena, "%ss", kind);

    if (name == NULL) {
        yaml_error(map, error, "no %s is given", key);
        return NULL;
    }

    for (size_t i = 0; i < reader->count; i++) {
        for (const struct yaml_node *entry = first_at(reader->files[i], list); entry != NULL;
             entry = entry->next) {
            const struct yaml_node *found = yaml_get(entry, kind);
            const char *its_name = text_at(entry, "name");

            if (found != NULL && its_name != NULL && text_equal(its_name, name))
                return yaml_expect(found, YAML_MAP, error) < 0 ? NULL : found;
        }
    }
    yaml_error(yaml_get(map, key), error, "there is no %s \"%s\"", kind, name);
    return NULL;
}

static int
read_source(struct kube_source *source, struct arena *arena, const struct yaml_node *map,
            const char *key, struct error *error)
{
    const char *data_key = arena_printf(arena, "%s-data", key), *data = text_at(map, data_key);
    cleanup_buffer struct buffer bytes = { 0 };

    if (data == NULL)
        source->path = beside_file(arena, map, text_at(map, key));
    else if (base64_decode(&bytes, data))
        source->text = arena_strdup(arena, buffer_text(&bytes));
    else
        return yaml_error(yaml_get(map, data_key), error, "it is not base64");
    return 0;
}

static int
read_server(struct kubeconfig *config, struct arena *arena, const char *url, struct error *error)
{
    const char *secure = text_after(url, "https://"), *plain = text_after(url, "http://");
    char *rest = arena_strdup(arena, secure != NULL ? secure : plain != NULL ? plain : url);
    size_t length = strcspn(rest, "/");

    for (size_t end = strlen(rest); end > length && rest[end - 1] == '/'; end--)
        rest[end - 1] = '\0';
    config->server = arena_printf(arena, "%s://%s", plain != NULL ? "http" : "https", rest);
    config->prefix = rest + length;

    const char *place = arena_copy(arena, rest, length);
    if (strchr(place, ':') == NULL || text_ends_with(place, "]"))
        place = arena_printf(arena, "%s:%d", place, plain != NULL ? 80 : 443);
    return host_split(arena, place, &config->host, &config->port, error);
}

static int
read_cluster(struct kubeconfig *config, struct arena *arena, const struct yaml_node *cluster,
             struct error *error)
{
    const char *server = text_at(cluster, "server");
    struct error fault;

    if (server == NULL)
        return yaml_error(cluster, error, "no server is given");
    if (read_server(config, arena, server, &fault) < 0)
        return yaml_error(yaml_get(cluster, "server"), error, "%s", fault.message);

    config->server_name = text_at(cluster, "tls-server-name");
    config->proxy = text_at(cluster, "proxy-url");
    if (read_flag(cluster, "insecure-skip-tls-verify", &config->unverified, error) < 0)
        return -1;
    return read_source(&config->authority, arena, cluster, "certificate-authority", error);
}

static int
read_plugin(struct kubeconfig *config, struct arena *arena, const struct yaml_node *exec,
            struct error *error)
{
    const char *command = text_at(exec, "command"), *text;

    config->plugin.api_version = text_at(exec, "apiVersion");
    if (command == NULL || config->plugin.api_version == NULL)
        return yaml_error(exec, error, "it needs a command and an apiVersion");
    strings_add(&config->plugin.arguments, arena,
                strchr(command, '/') != NULL ? beside_file(arena, exec, command) : command);

    for (const struct yaml_node *item = first_at(exec, "args"); item != NULL; item = item->next) {
        if (yaml_text(item, &text, error) < 0)
            return -1;
        strings_add(&config->plugin.arguments, arena, text);
    }
    for (const struct yaml_node *item = first_at(exec, "env"); item != NULL; item = item->next) {
        const char *name = text_at(item, "name"), *value = text_at(item, "value");

        if (name == NULL)
            return yaml_error(item, error, "no name is given");
        strings_add(&config->plugin.environment, arena,
                    arena_printf(arena, "%s=%s", name, value != NULL ? value : ""));
    }
    return read_flag(exec, "provideClusterInfo", &config->plugin.wants_cluster, error);
}

static int
read_user(struct kubeconfig *config, struct arena *arena, const struct yaml_node *user,
          struct error *error)
{
    /* To pass over one of these would be to act as someone else than was meant. */
    static const char *const unsupported[] = { "as", "as-groups", "auth-provider", "username" };
    const struct yaml_node *exec = yaml_get(user, "exec");

    for (size_t i = 0; i < COUNT(unsupported); i++) {
        const struct yaml_node *node = yaml_get(user, unsupported[i]);

        if (node != NULL && (node->count > 0 || text_at(user, unsupported[i]) != NULL))
            return yaml_error(node, error, "not supported; use a token, a certificate or exec");
    }

    config->token.path = beside_file(arena, user, text_at(user, "tokenFile"));
    if (config->token.path == NULL)
        config->token.text = text_at(user, "token");

    if (read_source(&config->certificate, arena, user, "client-certificate", error) < 0 ||
        read_source(&config->key, arena, user, "client-key", error) < 0)
        return -1;
    return exec == NULL || exec->kind == YAML_NULL ? 0 : read_plugin(config, arena, exec, error);
}

int
kubeconfig_read(struct kubeconfig *config, struct arena *arena,
                const struct yaml_node *const *files, size_t count, struct error *error)
{
    const struct reader reader = { arena, files, count };
    const struct yaml_node *context, *cluster, *user;
    size_t chooser = 0;

    *config = (struct kubeconfig){ 0 };
    while (chooser + 1 < count && text_at(files[chooser], "current-context") == NULL)
        chooser++;

    if ((context = follow(&reader, files[chooser], "current-context", "context", error)) == NULL ||
        (cluster = follow(&reader, context, "cluster", "cluster", error)) == NULL ||
        read_cluster(config, arena, cluster, error) < 0)
        return -1;

    config->namespace = text_at(context, "namespace");
    if (text_at(context, "user") == NULL)
        return 0;
    user = follow(&reader, context, "user", "user", error);
    return user == NULL ? -1 : read_user(config, arena, user, error);
}

/* As with kubectl, a file that is missing from a list is passed over. */
static int
load_files(struct kubeconfig *config, struct arena *arena, const struct strings *paths,
           struct error *error)
{
    const struct yaml_node **files = arena_alloc(arena, paths->count, sizeof(void *));
    size_t count = 0;

    for (size_t i = 0; i < paths->count; i++) {
        cleanup_buffer struct buffer text = { 0 };

        if (file_read(AT_FDCWD, paths->items[i], YAML_MAX_SIZE, &text, error) < 0) {
            if (error->number != ENOENT)
                return -1;
            continue;
        }
        files[count] = yaml_tree_parse(arena, paths->items[i], text.data, text.size, error);
        if (files[count++] == NULL)
            return -1;
    }

    if (count == 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "there is no kubeconfig at %s; name one with --kubeconfig",
                         text_join(arena, paths->items, paths->count, " or "));
    return kubeconfig_read(config, arena, files, count, error);
}

static int
load_account(struct kubeconfig *config, struct arena *arena, const char *host, const char *port,
             struct error *error)
{
    bool is_v6 = strchr(host, ':') != NULL;
    const char *place = arena_printf(arena, is_v6 ? "[%s]:%s" : "%s:%s", host, port);
    char *namespace =
        file_read_text(AT_FDCWD, ACCOUNT_FOLDER "/namespace", MAX_NAMESPACE_FILE, arena, error);

    if (namespace == NULL)
        return -1;

    *config = (struct kubeconfig){
        .authority.path = ACCOUNT_FOLDER "/ca.crt",
        .token.path = ACCOUNT_FOLDER "/token",
        .namespace = strsep(&namespace, "\r\n"),
    };
    return read_server(config, arena, place, error);
}

int
kubeconfig_load(struct kubeconfig *config, struct arena *arena, const char *path,
                struct error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
    struct strings paths = { 0 };

    if (path != NULL)
        strings_add(&paths, arena, path);
    else if (!text_empty(host) && !text_empty(port) && access(ACCOUNT_FOLDER, F_OK) == 0)
        return load_account(config, arena, host, port, error);
    else if (!text_empty(list))
        paths = text_split(arena, list, ':');
    else
        strings_add(&paths, arena, arena_printf(arena, "%s/.kube/config", home ? home : ""));
    return load_files(config, arena, &paths, error);
}
