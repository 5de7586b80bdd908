#include "cli/context.h"

#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/bearer.h"
#include "cli/progress.h"
#include "cli/renewal.h"
#include "proto/map.h"

void
context_free(struct context *context)
{
    connection_close(take_pointer(&context->connection));
    arena_free(&context->arena);
}

int
context_misuse(struct context *context, struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);

    context->misused = true;
    return error_set(error, ERROR_INVALID_ARGUMENT, "%s", message);
}

const char *
context_operand(const struct context *context, size_t index)
{
    const struct strings *operands = &context->options.operands;

    return index < operands->count ? operands->items[index] : NULL;
}

void
context_set_flag(struct context *context, const char *flag, const char *value)
{
    strings_add(&context->options.names, &context->arena, flag);
    strings_add(&context->options.values, &context->arena, value);
}

void
context_rename_flag(struct context *context, const char *flag, const char *usual)
{
    const char *value = options_get(&context->options, flag);

    if (value != NULL)
        context_set_flag(context, usual, value);
}

int
context_number(struct context *context, const char *flag, uint64_t least, uint64_t most,
               uint64_t *value, struct error *error)
{
    const char *text = options_get(&context->options, flag);

    if (text != NULL && number_parse(text, least, most, value, error) < 0)
        return context_misuse(context, error, "--%s: %s", flag, error->message);
    return 0;
}

int
context_pairs(struct context *context, const char *flag, ProtobufCMessage *message,
              const char *field, struct error *error)
{
    struct strings pairs = options_all(&context->options, &context->arena, flag);

    for (size_t i = 0; i < pairs.count; i++) {
        const char *pair = pairs.items[i];
        size_t length = strcspn(pair, "=");

        if (length == 0 || pair[length] != '=')
            return error_set(error, ERROR_INVALID_ARGUMENT, "--%s expects KEY=VALUE, not \"%s\"",
                             flag, pair);
        map_put(&context->arena, message, field, arena_copy(&context->arena, pair, length),
                pair + length + 1);
    }
    return 0;
}

const char *
context_workspace(struct context *context)
{
    const char *workspace = options_get(&context->options, "workspace");
    struct error ignored;

    if (workspace == NULL && context_gateway(context, &ignored) != NULL)
        workspace = context->gateway.workspace;
    return workspace == NULL ? "default" : workspace;
}

WorkspaceSelector *
context_scope(struct context *context)
{
    WorkspaceSelector *scope = wire_new(&context->arena, &workspace_selector__descriptor);

    scope->selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
    scope->workspace = context_workspace(context);
    return scope;
}

/* The name of a gateway that is registered with this address, or NULL. */
static const char *
name_at_endpoint(struct arena *arena, const struct endpoint *wanted)
{
    struct strings names = { 0 };
    struct error ignored;
    const char *active = registry_active(arena, &ignored);
    const char *match = NULL;

    if (registry_list(arena, &names, &ignored) < 0)
        return NULL;

    for (size_t i = 0; i < names.count; i++) {
        struct registration gateway;
        struct endpoint endpoint;

        if (registry_find(arena, names.items[i], &gateway, &ignored) == 0 &&
            endpoint_parse(gateway.endpoint, &endpoint, &ignored) == 0 &&
            strcasecmp(endpoint.authority, wanted->authority) == 0 &&
            (match == NULL || (active != NULL && text_equal(active, names.items[i]))))
            match = names.items[i];
    }
    return match;
}

const struct registration *
context_gateway(struct context *context, struct error *error)
{
    const char *name = options_get(&context->options, "gateway");
    const char *url = options_get(&context->options, "gateway-endpoint");
    struct endpoint endpoint;
    struct registration found;

    if (context->gateway.name != NULL)
        return &context->gateway;
    if (url != NULL && endpoint_parse(url, &endpoint, error) < 0)
        return NULL;

    /* An address alone brings no certificates: they come from its gateway, or the active one. */
    if (name == NULL && url != NULL)
        name = name_at_endpoint(&context->arena, &endpoint);
    if (registry_find(&context->arena, name, &found, error) < 0)
        return NULL;

    /* Unlike a certificate, a token can be used again by whoever is shown it. */
    if (name == NULL && url != NULL && registry_has_login(&found)) {
        error_set(error, ERROR_NOT_FOUND,
                  "no gateway is registered at %s; to show it the login of another, add --gateway",
                  url);
        return NULL;
    }

    context->gateway = found;
    if (url != NULL)
        context->gateway.endpoint = url;
    return &context->gateway;
}

static int
use_certificate(struct context *context, struct tls_identity *identity, struct error *error)
{
    const struct registration *gateway = &context->gateway;

    *identity = (struct tls_identity){ gateway->ca, gateway->certificate, gateway->key };
    if (gateway->ca != NULL && gateway->certificate != NULL && gateway->key != NULL)
        return 0;

    const char *folder = registry_folder(&context->arena, gateway->name, error);
    if (folder == NULL)
        return -1;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "mTLS certificates for gateway '%s' were not found\n"
                     "Put ca.crt, tls.crt and tls.key from its operator in %s/mtls/",
                     gateway->name, folder);
}

struct connection *
context_connect(struct context *context, struct error *error)
{
    if (context->connection != NULL)
        return context->connection;

    const struct registration *gateway = context_gateway(context, error);
    if (gateway == NULL)
        return NULL;

    struct tls_identity identity = { gateway->ca, NULL, NULL };
    if (!registry_has_login(gateway) && use_certificate(context, &identity, error) < 0)
        return NULL;

    context->connection = connection_open(gateway->endpoint, &identity, error);
    if (context->connection == NULL)
        error_wrap(error, "cannot connect to gateway '%s'", gateway->name);
    else if (registry_has_login(gateway))
        connection_set_bearer(context->connection, bearer_token, context);
    else
        renewal_run_if_due(context);
    return context->connection;
}

struct call *
context_start(struct context *context, struct method method, const void *request,
              int64_t timeout_ms, struct error *error)
{
    if (context_connect(context, error) == NULL)
        return NULL;

    struct call *call = call_start(context->connection, method, timeout_ms);
    call_send(call, request);
    return call;
}

void *
context_finish(struct context *context, struct call *call, const char *activity,
               struct error *error)
{
    cleanup_progress struct progress progress = { 0 };

    call_half_close(call);
    while (call_is_silent(call)) {
        progress_show(&progress, "%s", activity);
        if (connection_wait(context->connection, NULL, 0, PROGRESS_TICK_MS, error) < 0)
            return NULL;
    }
    return call_finish(call, &context->arena, error);
}

void *
context_call(struct context *context, struct method method, const void *request,
             struct error *error)
{
    cleanup_call struct call *call =
        context_start(context, method, request, CONTEXT_QUICK_MS, error);

    return call == NULL ? NULL : context_finish(context, call, "Waiting for the gateway", error);
}

int
context_follow(struct context *context, struct method method, const void *request,
               context_printer *print, void *state, struct error *error)
{
    cleanup_call struct call *call =
        context_start(context, method, request, CALL_NO_DEADLINE, error);

    if (call == NULL)
        return -1;
    call_half_close(call);

    /* The error of a write that fails is reported at exit. */
    while (fflush(stdout) == 0) {
        cleanup_arena struct arena arena = { 0 };
        void *message;
        enum call_state progress = call_receive(call, &arena, &message, error);

        if (progress != CALL_MESSAGE)
            return progress == CALL_ENDED ? 0 : -1;
        if (print(context, message, state, error) < 0)
            return -1;
    }
    return 0;
}
