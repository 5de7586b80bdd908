/*
 * nacre-login start|renew GATEWAY: gets a gateway's tokens from its OpenID provider, and saves
 * them.
 *
 * The CLI runs it. It is a program of its own because loading libcurl would slow every command.
 * All that it writes to stdout is the reason for a failure.
 */
#include "base/text.h"
#include "login/grants.h"

#define SECRET_VARIABLE "OPENSHELL_OIDC_CLIENT_SECRET"

static int
start(const char *gateway, struct grant *grant, struct error *error)
{
    const char *secret = getenv(SECRET_VARIABLE);
    int result;

    if (!text_empty(secret))
        result = grant_by_client_secret(grant, secret, error);
    else if (login_is_headless())
        result = grant_by_device_code(grant, error);
    else
        result = grant_by_browser(grant, login_was_forgotten(gateway), error);

    cleanup_fd int lock = result < 0 ? -1 : login_lock(gateway, error);
    return lock < 0 ? -1 : login_write(gateway, &grant->login, error);
}

/* A refresh token may be good only once, and a provider that sees it twice ends the login. */
static int
renew(const char *gateway, struct grant *grant, struct error *error)
{
    const char *secret = getenv(SECRET_VARIABLE);
    struct login *login = &grant->login;
    cleanup_fd int lock = login_lock(gateway, error);
    int result;

    if (lock < 0 || login_read(gateway, login, grant->arena, error) < 0)
        return -1;
    if (!login_ends_within(login, LOGIN_LEAD_SECONDS))
        return 0;

    /* A refresh token goes only to those that it came from. */
    if (login->issuer != NULL && login->client_id != NULL) {
        grant->client.issuer = login->issuer;
        grant->client.client_id = login->client_id;
    }

    if (login->refresh_token != NULL)
        result = grant_by_refresh_token(grant, error);
    else if (!text_empty(secret))
        result = grant_by_client_secret(grant, secret, error);
    else
        result = error_set(error, ERROR_UNAUTHENTICATED, "it came with no refresh token");
    return result < 0 ? -1 : login_write(gateway, login, error);
}

static int
run(int argc, char **argv, struct error *error)
{
    cleanup_arena struct arena arena = { .secret = true };
    struct registration gateway;

    if (argc != 3 || !(text_equal(argv[1], "start") || text_equal(argv[1], "renew")))
        return error_set(error, ERROR_INVALID_ARGUMENT, "use: openshell gateway login");
    if (registry_find(&arena, argv[2], &gateway, error) < 0)
        return -1;
    if (gateway.oidc.issuer == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "its metadata.json has no oidc_issuer");

    struct grant grant = { .arena = &arena, .client = gateway.oidc };
    if (grant.client.client_id == NULL)
        grant.client.client_id = REGISTRY_OIDC_CLIENT;
    return (text_equal(argv[1], "start") ? start : renew)(gateway.name, &grant, error);
}

int
main(int argc, char **argv)
{
    struct error error;

    if (run(argc, argv, &error) == 0)
        return EXIT_SUCCESS;

    char shown[sizeof(error.message)];
    text_escape(shown, sizeof(shown), error.message);
    (void)puts(shown);
    return EXIT_FAILURE;
}
