#include "login/grants.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <spawn.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/random.h"
#include "base/tcp.h"
#include "base/text.h"
#include "login/form.h"
#include "login/redirect.h"
#include "oidc/discovery.h"

#define USUAL_POLL_SECONDS 5
#define MAX_DEVICE_SECONDS 1800

static const char *
spell(struct arena *arena, const uint8_t bytes[SHA256_DIGEST_LENGTH])
{
    cleanup_buffer struct buffer digits = { 0 };

    base64_encode(&digits, bytes, SHA256_DIGEST_LENGTH, BASE64_URL);
    return arena_copy(arena, digits.data, strcspn(buffer_text(&digits), "="));
}

static const char *
new_secret(struct arena *arena)
{
    uint8_t bytes[SHA256_DIGEST_LENGTH];

    random_bytes(bytes, sizeof(bytes));
    return spell(arena, bytes);
}

/* Some servers send a number as a string. */
static int64_t
seconds_at(const json_t *answer, const char *key, int64_t fallback)
{
    double seconds = json_number_value(json_at(answer, key));
    uint64_t spelled;
    struct error ignored;

    if (number_parse(json_text_at(answer, key), 1, UINT32_MAX, &spelled, &ignored) == 0)
        return (int64_t)spelled;
    return seconds >= 1 && seconds <= UINT32_MAX ? (int64_t)seconds : fallback;
}

static int
refused(const char *code, const char *description, struct error *error)
{
    return error_set(error, ERROR_UNAUTHENTICATED, "the provider answered: %.64s%s%.512s",
                     text_empty(code) ? "nothing of use" : code,
                     text_empty(description) ? "" : ": ", description);
}

static int
refused_in(const json_t *answer, struct error *error)
{
    return refused(json_text_at(answer, "error"), json_text_at(answer, "error_description"), error);
}

static int
take_tokens(struct grant *grant, const json_t *answer, struct error *error)
{
    struct login *login = &grant->login;
    int64_t lifetime = seconds_at(answer, "expires_in", 0);

    if (text_empty(json_text_at(answer, "access_token")))
        return refused_in(answer, error);

    login->access_token = arena_strdup(grant->arena, json_text_at(answer, "access_token"));
    if (!text_empty(json_text_at(answer, "refresh_token")))
        login->refresh_token = arena_strdup(grant->arena, json_text_at(answer, "refresh_token"));
    login->expires_at = lifetime == 0 ? 0 : clock_wall_ms() / 1000 + lifetime;
    login->issuer = grant->client.issuer;
    login->client_id = grant->client.client_id;
    return 0;
}

/* Sets `start` to the endpoint of that key, if there is a key, and returns the one for tokens. */
static const char *
find_endpoints(const struct grant *grant, const char *key, const char **start, struct error *error)
{
    json_auto_t *description = discovery_fetch(grant->client.issuer, error);
    const char *url;

    if (description == NULL)
        return NULL;
    if (key != NULL) {
        if ((url = discovery_endpoint(description, key, error)) == NULL)
            return NULL;
        *start = arena_strdup(grant->arena, url);
    }

    url = discovery_endpoint(description, "token_endpoint", error);
    return url == NULL ? NULL : arena_strdup(grant->arena, url);
}

static int
exchange(struct grant *grant, const char *url, const char *form, struct error *error)
{
    json_auto_t *answer = url == NULL ? NULL : discovery_post(url, form, error);

    return answer == NULL ? -1 : take_tokens(grant, answer, error);
}

/* What both ways of logging a person in start with. */
static const char *
person_form(const struct grant *grant, const char *verifier)
{
    struct arena *arena = grant->arena;
    const char *scopes = grant->client.scopes == NULL ? "" : grant->client.scopes;
    struct strings words = text_split(arena, scopes, ' ');
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (!strings_contain(&words, "openid"))
        scopes = arena_printf(arena, "openid%s%s", words.count == 0 ? "" : " ", scopes);
    SHA256((const uint8_t *)verifier, strlen(verifier), digest);
    return FORM(arena, { "client_id", grant->client.client_id }, { "scope", scopes },
                { "audience", grant->client.audience }, { "code_challenge", spell(arena, digest) },
                { "code_challenge_method", "S256" });
}

/* The browser may outlive us, and so must not hold the pipe that the CLI reads to its end. */
static void
open_browser(const char *url)
{
    const char *const arguments[] = { "xdg-open", url, NULL };
    posix_spawn_file_actions_t actions;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    (void)posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
}

int
grant_by_browser(struct grant *grant, bool must_prompt, struct error *error)
{
    struct arena *arena = grant->arena;
    const char *verifier = new_secret(arena), *state = new_secret(arena), *page = NULL;
    const char *url = find_endpoints(grant, "authorization_endpoint", &page, error);
    uint16_t port = 0;
    cleanup_fd int listener = url == NULL ? -1 : tcp_listen("127.0.0.1", &port, error);

    if (listener < 0)
        return -1;

    const char *back = arena_printf(arena, "http://127.0.0.1:%u" REDIRECT_PATH, port);
    page = arena_printf(arena, "%s%c%s&%s", page, strchr(page, '?') == NULL ? '?' : '&',
                        person_form(grant, verifier),
                        FORM(arena, { "response_type", "code" }, { "redirect_uri", back },
                             { "state", state }, { "prompt", must_prompt ? "login" : NULL }));
    (void)fprintf(stderr, "Log in with your browser. If none opens, go to:\n  %s\n",
                  text_escaped(arena, page));
    open_browser(page);

    const char *query = redirect_await(listener, state, arena, error);
    if (query == NULL)
        return -1;

    const char *code = form_value(arena, query, "code");
    if (text_empty(code))
        return refused(form_value(arena, query, "error"),
                       form_value(arena, query, "error_description"), error);
    return exchange(grant, url,
                    FORM(arena, { "grant_type", "authorization_code" }, { "code", code },
                         { "client_id", grant->client.client_id }, { "redirect_uri", back },
                         { "code_verifier", verifier }),
                    error);
}

static int
poll_for_tokens(struct grant *grant, const char *url, const char *form, const json_t *offer,
                struct error *error)
{
    int64_t left = MIN(seconds_at(offer, "expires_in", MAX_DEVICE_SECONDS), MAX_DEVICE_SECONDS);
    int64_t interval = seconds_at(offer, "interval", USUAL_POLL_SECONDS);

    while ((left -= interval) >= 0) {
        sleep((unsigned)interval);

        json_auto_t *answer = discovery_post(url, form, error);
        if (answer == NULL)
            return -1;
        if (text_equal(json_text_at(answer, "error"), "slow_down"))
            interval += USUAL_POLL_SECONDS;
        else if (!text_equal(json_text_at(answer, "error"), "authorization_pending"))
            return take_tokens(grant, answer, error);
    }
    return error_set(error, ERROR_DEADLINE_EXCEEDED, "the code was not entered in time");
}

int
grant_by_device_code(struct grant *grant, struct error *error)
{
    struct arena *arena = grant->arena;
    const char *verifier = new_secret(arena), *start = NULL;
    const char *url = find_endpoints(grant, "device_authorization_endpoint", &start, error);
    json_auto_t *offer = url ? discovery_post(start, person_form(grant, verifier), error) : NULL;

    if (offer == NULL)
        return -1;
    if (text_empty(json_text_at(offer, "device_code")))
        return refused_in(offer, error);

    const char *page = json_text_at(offer, "verification_uri_complete");
    if (text_empty(page))
        page = json_text_at(offer, "verification_uri");
    (void)fprintf(stderr, "To log in, go to this page on any machine:\n  %s\nThe code is: %s\n",
                  text_escaped(arena, page), text_escaped(arena, json_text_at(offer, "user_code")));

    const char *form =
        FORM(arena, { "grant_type", "urn:ietf:params:oauth:grant-type:device_code" },
             { "device_code", json_text_at(offer, "device_code") },
             { "client_id", grant->client.client_id }, { "code_verifier", verifier });
    return poll_for_tokens(grant, url, form, offer, error);
}

int
grant_by_client_secret(struct grant *grant, const char *secret, struct error *error)
{
    const char *form =
        FORM(grant->arena, { "grant_type", "client_credentials" },
             { "client_id", grant->client.client_id }, { "client_secret", secret },
             { "scope", grant->client.scopes }, { "audience", grant->client.audience });

    return exchange(grant, find_endpoints(grant, NULL, NULL, error), form, error);
}

int
grant_by_refresh_token(struct grant *grant, struct error *error)
{
    const char *form =
        FORM(grant->arena, { "grant_type", "refresh_token" },
             { "refresh_token", grant->login.refresh_token },
             { "client_id", grant->client.client_id }, { "scope", grant->client.scopes });

    return exchange(grant, find_endpoints(grant, NULL, NULL, error), form, error);
}
