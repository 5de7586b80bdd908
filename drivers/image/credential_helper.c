#include "drivers/image/credential_helper.h"

#include "base/text.h"
#include "drivers/json.h"
#include "drivers/program.h"

/* Both are fixed by the helpers' protocol. */
#define NOT_FOUND_ANSWER "credentials not found in native keychain"
#define TOKEN_USER "<token>"

static int
read_answer(struct credentials *credentials, struct arena *arena, const char *program,
            const struct buffer *answer, struct error *error)
{
    const char *name = arena_printf(arena, "the answer of %s", program);
    json_auto_t *login = json_parse((struct slice){ answer->data, answer->size }, name, error);

    if (login == NULL)
        return -1;

    const char *user = arena_strdup(arena, json_text_at(login, "Username"));
    const char *secret = arena_strdup(arena, json_text_at(login, "Secret"));
    if (text_empty(secret))
        return 0;

    if (text_equal(user, TOKEN_USER))
        *credentials = (struct credentials){ .identity_token = secret };
    else
        *credentials = (struct credentials){ .user = user, .password = secret };
    return 1;
}

int
credential_helper_get(struct credentials *credentials, struct arena *arena, const char *name,
                      const char *server, struct error *error)
{
    char *program = arena_printf(arena, "docker-credential-%s", name);
    cleanup_buffer struct buffer answer = { 0 };
    const char *arguments[] = { program, "get", NULL };

    if (strchr(name, '/') != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "a credential helper is a name, not a path: %s", name);

    int status = program_ask(arguments, (const char **)environ, server, &answer, error);
    if (status < 0)
        return -1;
    if (status == 0)
        return read_answer(credentials, arena, program, &answer, error);
    if (strstr(buffer_text(&answer), NOT_FOUND_ANSWER) != NULL)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s failed; to see why, run: echo %s | %s get", program, server, program);
}
