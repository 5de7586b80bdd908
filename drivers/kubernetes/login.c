#include "drivers/kubernetes/login.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "drivers/json.h"
#include "drivers/program.h"

/* So that a credential does not run out on its way. */
#define EXPIRY_MARGIN_MS 10000

static int
read_source(const struct kube_source *source, const char **text, struct arena *arena,
            struct error *error)
{
    *text = source->text;
    if (source->path == NULL)
        return 0;

    *text = file_read_text(AT_FDCWD, source->path, KUBE_MAX_CREDENTIAL, arena, error);
    if (*text != NULL)
        return 0;

    /* NOT_FOUND would pass for the cluster's word on an object. */
    error->code = ERROR_FAILED_PRECONDITION;
    return -1;
}

static json_t *
describe_cluster(const struct kubeconfig *config, const char *authority)
{
    cleanup_buffer struct buffer digits = { 0 };

    if (authority != NULL)
        base64_encode(&digits, authority, strlen(authority), BASE64_STANDARD);
    return json_pack("{s:s, s:s*, s:s*, s:b, s:s*}", "server", config->server, "tls-server-name",
                     config->server_name, "proxy-url", config->proxy, "insecure-skip-tls-verify",
                     config->unverified, "certificate-authority-data",
                     authority != NULL ? buffer_text(&digits) : NULL);
}

static bool
sets(const struct strings *environment, const char *variable)
{
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], variable, strcspn(variable, "=") + 1) == 0)
            return true;
    }
    return false;
}

static struct strings
plugin_environment(const struct kubeconfig *config, const char *authority, struct arena *arena)
{
    json_auto_t *question =
        json_pack("{s:s, s:s, s:{s:b, s:o*}}", "apiVersion", config->plugin.api_version, "kind",
                  "ExecCredential", "spec", "interactive", false, "cluster",
                  config->plugin.wants_cluster ? describe_cluster(config, authority) : NULL);
    cleanup_free char *text = must_allocate(json_dumps(question, JSON_COMPACT));
    struct strings all = { 0 };

    strings_add(&all, arena, arena_printf(arena, "KUBERNETES_EXEC_INFO=%s", text));
    for (size_t i = 0; i < config->plugin.environment.count; i++)
        strings_add(&all, arena, config->plugin.environment.items[i]);
    for (char **variable = environ; *variable != NULL; variable++) {
        if (!sets(&all, *variable))
            strings_add(&all, arena, *variable);
    }
    return all;
}

static int
run_plugin(struct kube_login *login, const char *authority, struct arena *arena,
           struct error *error)
{
    const struct strings *arguments = &login->config.plugin.arguments;
    struct strings environment = plugin_environment(&login->config, authority, arena);
    cleanup_buffer struct buffer output = { 0 };
    int status = program_ask(arguments->items, environment.items, "", &output, error);

    if (status < 0)
        return -1;
    if (status != 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "%s failed; to see why, run kubectl with the same kubeconfig",
                         arguments->items[0]);

    json_auto_t *answer =
        json_parse((struct slice){ output.data, output.size }, "its answer", error);
    if (answer == NULL)
        return -1;
    if (text_empty(json_text_at(answer, "status.token")) &&
        text_empty(json_text_at(answer, "status.clientKeyData")))
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s gave neither a token nor a key",
                         arguments->items[0]);

    int64_t expires_ms = clock_parse(json_text_at(answer, "status.expirationTimestamp"));
    login->expires_ms = expires_ms < 0 ? INT64_MAX : expires_ms - EXPIRY_MARGIN_MS;
    json_decref(login->answer);
    login->answer = take_pointer(&answer);
    return 0;
}

static void
take_answer(const json_t *answer, const char *path, const char **text, struct arena *arena)
{
    if (!text_empty(json_text_at(answer, path)))
        *text = arena_strdup(arena, json_text_at(answer, path));
}

/* Callers wait for each other, so that a burst of requests runs the plugin once. */
static int
ask_plugin(struct kube_login *login, struct http_tls *tls, const char **token, struct arena *arena,
           struct error *error)
{
    pthread_mutex_lock(&login->lock);
    bool is_fresh = login->answer != NULL && clock_wall_ms() < login->expires_ms;
    int result = is_fresh ? 0 : run_plugin(login, tls->authority, arena, error);

    take_answer(login->answer, "status.token", token, arena);
    take_answer(login->answer, "status.clientCertificateData", &tls->certificate, arena);
    take_answer(login->answer, "status.clientKeyData", &tls->key, arena);
    pthread_mutex_unlock(&login->lock);

    if (result == 0)
        return 0;
    error->code = ERROR_FAILED_PRECONDITION;
    return error_wrap(error, "the kubeconfig's exec plugin");
}

static void
set_address(const struct kubeconfig *config, struct http_request *request, const char *path,
            struct arena *arena)
{
    request->proxy = config->proxy;
    request->url = arena_printf(arena, "%s%s", config->server, path);
    if (config->server_name == NULL)
        return;

    /* The proxy variables would be judged by the name. */
    if (config->proxy == NULL && host_is_loopback(config->host))
        request->proxy = "";
    request->url = arena_printf(arena, "https://%s:%s%s%s", config->server_name, config->port,
                                config->prefix, path);
    request->connect_to = arena_printf(arena, strchr(config->host, ':') ? "[%s]:%s" : "%s:%s",
                                       config->host, config->port);
}

int
kube_login_apply(struct kube_login *login, struct http_request *request, const char *path,
                 struct arena *arena, struct error *error)
{
    const struct kubeconfig *config = &login->config;
    struct http_tls *tls = &request->tls;
    const char *token;

    set_address(config, request, path, arena);
    *tls = (struct http_tls){ .unverified = config->unverified, .is_text = true };
    if (read_source(&config->authority, &tls->authority, arena, error) < 0)
        return -1;

    /* No credential travels in the clear. Such a server is `kubectl proxy`, which has its own. */
    if (text_after(request->url, "https:") == NULL)
        return 0;

    if (read_source(&config->certificate, &tls->certificate, arena, error) < 0 ||
        read_source(&config->key, &tls->key, arena, error) < 0 ||
        read_source(&config->token, &token, arena, error) < 0 ||
        (config->plugin.arguments.count > 0 && ask_plugin(login, tls, &token, arena, error) < 0))
        return -1;

    if (token != NULL) {
        token = text_unmarked(token);
        token += strspn(token, " \t\r\n");
        strings_add(&request->headers, arena,
                    arena_printf(arena, "Authorization: Bearer %.*s",
                                 (int)strcspn(token, " \t\r\n"), token));
    }
    return 0;
}

void
kube_login_forget(struct kube_login *login)
{
    pthread_mutex_lock(&login->lock);
    json_decref(take_pointer(&login->answer));
    pthread_mutex_unlock(&login->lock);
}
