#include "gateway/access/bearer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/http.h"
#include "gateway/access/clients.h"
#include "gateway/access/issuer.h"
#include "gateway/access/token_scopes.h"
#include "oidc/jwt.h"

static const struct oidc_config *config; /* NULL if tokens are not taken */

void
bearer_open(const struct oidc_config *settings)
{
    if (settings->issuer == NULL)
        return;

    config = settings;
    if (text_after(config->issuer, "http://") != NULL && !http_is_loopback(config->issuer))
        log_warn("the issuer %s is not on https, so whoever is on the way to it can sign tokens",
                 config->issuer);
    if (text_empty(config->admin_role))
        log_warn("no roles are set, so every token for the audience \"%s\" is an admin's",
                 config->audience);
    issuer_open(config);
}

int
bearer_check_other_name(const char *name, struct error *error)
{
    if (config == NULL || text_after(name, BEARER_PREFIX) == NULL)
        return 0;
    return error_set(error, ERROR_PERMISSION_DENIED,
                     "\"%s\" cannot name a certificate's holder: names that start with "
                     "\"" BEARER_PREFIX "\" are for those who log in",
                     name);
}

/* A string is one role, since a group's name may have spaces, but several scopes. */
static struct strings
list_claim(const json_t *claims, const char *path, char separator, struct arena *arena)
{
    const json_t *claim = text_empty(path) ? NULL : jwt_claim(claims, path);
    struct strings list = { 0 };

    if (json_is_string(claim))
        return text_split(arena, json_string_value(claim), separator);

    for (size_t i = 0; i < json_array_size(claim); i++) {
        const char *item = json_string_value(json_array_get(claim, i));

        if (item != NULL)
            strings_add(&list, arena, arena_strdup(arena, item));
    }
    return list;
}

static int
authenticate(struct rpc_caller *caller, struct arena *arena, struct error *error)
{
    if (config == NULL)
        return error_set(error, ERROR_UNAUTHENTICATED, "this gateway has no --oidc-issuer");
    if (text_empty(caller->token))
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the call has no bearer token; run `openshell gateway login`");

    const struct jwt_expectation expected = { config->issuer, config->audience, clock_wall_ms() };
    const struct keyset *keys = issuer_keys(error);
    json_auto_t *claims = keys == NULL ? NULL : jwt_verify(caller->token, keys, &expected, error);
    if (claims == NULL)
        return -1;

    const char *name = arena_printf(arena, BEARER_PREFIX "%s", json_text_at(claims, "sub"));
    if (client_get(name) != NULL)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the name \"%s\" was given to a certificate before there was an issuer",
                         name);

    caller->name = name;
    caller->display_name = text_escaped(arena, json_text_at(claims, "preferred_username"));
    caller->roles = list_claim(claims, config->roles_claim, '\n', arena);
    caller->scopes = token_scopes_sift(list_claim(claims, config->scopes_claim, ' ', arena), arena);
    return 0;
}

static int
authorize(const struct rpc_method *method, struct rpc_caller *caller, struct error *error)
{
    bool is_admin =
        text_empty(config->admin_role) || strings_contain(&caller->roles, config->admin_role);

    caller->role = is_admin ? ROLE_ADMIN : ROLE_USER;
    if (method == NULL)
        return 0;

    const char *scope = token_scopes_needed(method->name);
    if (scope == NULL)
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "%s takes a client certificate, and \"%s\" has a token", method->name,
                         caller->name);
    if (text_empty(scope))
        return 0;

    const char *role = method->role == ROLE_ADMIN ? config->admin_role : config->user_role;
    if (!is_admin && !strings_contain(&caller->roles, role))
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "role '%s' required: the token of \"%s\" lacks it in %s", role,
                         caller->name, config->roles_claim);
    if (!text_empty(config->scopes_claim) && !strings_contain(&caller->scopes, scope) &&
        !strings_contain(&caller->scopes, TOKEN_SCOPE_ALL))
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "scope '%s' required: the token of \"%s\" lacks it in %s", scope,
                         caller->name, config->scopes_claim);
    return 0;
}

/* Anyone who can reach the port can be denied, and must not fill the disk that way. */
static void
log_denial(const struct rpc_method *method, const struct error *error)
{
    static int64_t second;
    static uint64_t count;
    int64_t now = clock_steady_ms() / 1000;

    count = now == second ? count + 1 : 1;
    second = now;
    if (count <= BEARER_MAX_LOGGED_PER_SECOND)
        log_warn("denied %s: %s%s", method == NULL ? "a call" : method->name, error->message,
                 count == BEARER_MAX_LOGGED_PER_SECOND ? " (no more are logged this second)" : "");
}

int
bearer_identify(const struct rpc_method *method, struct rpc_caller *caller, struct arena *arena,
                struct error *error)
{
    if (authenticate(caller, arena, error) == 0 && authorize(method, caller, error) == 0)
        return 0;

    log_denial(method, error);
    return -1;
}
