/* Libraries: egress */
#include <assert.h>
#include <string.h>

#include "egress/net/proxy.h"
#include "egress/rules/secrets.h"
#include "egress/rules/settings.h"

#define PLACEHOLDER "openshell:resolve:env:KEY"
#define SECRET "a-secret-that-is-for-another-host"

static void
configure(void)
{
    Egress__CredentialEndpoint endpoint = EGRESS__CREDENTIAL_ENDPOINT__INIT;
    Egress__Credential credential = EGRESS__CREDENTIAL__INIT;
    Egress__Configure source = EGRESS__CONFIGURE__INIT;
    struct error error;

    endpoint.host = "own.example.com";
    endpoint.port = 443;
    credential.placeholder = PLACEHOLDER;
    credential.secret = SECRET;
    credential.endpoints = (Egress__CredentialEndpoint *[]){ &endpoint };
    source.credentials = (Egress__Credential *[]){ &credential };
    credential.n_endpoints = source.n_credentials = 1;
    assert(settings_replace(&source, &error) == 0);
}

/* Returns whether the secret was put in. */
static bool
try_placeholders(struct arena *arena, const char *host, const char *text)
{
    const char *target = arena_printf(arena, "https://%s/?%s", host, text);
    struct head request = { .method = "GET" };
    struct plan plan = { .head.method = request.method };
    struct ruling ruling;
    struct error error;
    struct url url;

    if (url_parse(arena, target, strlen(target), &url, &error) < 0)
        assert(url_parse(arena, target, strlen("https://") + strlen(host), &url, &error) == 0);
    fields_add(&request.fields, arena, "Authorization", arena_printf(arena, "Basic %s", text));
    fields_add(&request.fields, arena, "X-Key", text);

    int result = secrets_put_in(&url, &request, &plan, &ruling);
    plan.body = (struct slice){ (const uint8_t *)text, strlen(text) };
    if (result == 0)
        result = secrets_put_in_body(&url, secrets_spelling_of(plan.body), &plan, &ruling);
    secrets_take_out(arena, &plan.head.fields);
    arena_free(&plan.arena);
    return result == 0 && plan.has_secret;
}

static void
try_proxy(const char *text)
{
    Egress__Operator variables = EGRESS__OPERATOR__INIT;

    variables.https_proxy = variables.no_proxy = text;
    proxy_configure(&variables);

    const struct proxy *proxy = proxy_for("a.example.com", 443, false);
    assert(proxy == NULL || proxy->authorization == NULL ||
           strpbrk(proxy->authorization, "\r\n") == NULL);
}

/* Placeholders in a request, and the operator's proxy variables. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);
    const char *bearing = arena_printf(&arena, "%s" PLACEHOLDER "%s", text, text);

    if (settings.source == NULL)
        configure();

    (void)try_placeholders(&arena, "own.example.com", bearing);
    assert(!try_placeholders(&arena, "other.example.com", bearing));
    assert(!try_placeholders(&arena, "other.example.com",
                             arena_printf(&arena, "%sOPENSHELL-RESOLVE-ENV-KEY", text)));
    try_proxy(text);
    return 0;
}
