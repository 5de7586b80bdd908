#include "drivers/docker/find.h"

#include <libgen.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/unit/unit.h"

#define CONTEXT_ID \
    "00e13ed7af55b27622f1d6eab5bec0147e68efe28dc2b12461117afa1a5ed40e" /* of "work" */

static struct engine_address address;

static void
save(const char *name, const char *text)
{
    cleanup_arena struct arena arena = { 0 };
    char *path = arena_printf(&arena, "%s/%s", unit_folder(), name);
    struct error error;

    CU_ASSERT(file_make_folders(AT_FDCWD, dirname(arena_strdup(&arena, path)), 0700, &error) == 0);
    CU_ASSERT(file_replace(path, text, strlen(text), 0600, &error) == 0);
}

/* The socket, the URL or the error. Nothing is connected to. */
static const char *
found(const char *host, const char *context)
{
    static struct error error;

    setenv("DOCKER_CONFIG", unit_folder(), 1);
    setenv("DOCKER_HOST", host, 1);
    setenv("DOCKER_CONTEXT", context, 1);
    if (docker_find(&address, &error) < 0)
        return error.message;
    return text_empty(address.socket) ? address.url : address.socket;
}

TEST(docker_host_is_a_socket_or_a_port_of_this_host)
{
    unsetenv("DOCKER_TLS");
    unsetenv("DOCKER_TLS_VERIFY");

    ASSERT_TEXT(found("unix:///a/b.sock", ""), "/a/b.sock");
    ASSERT_TEXT(found("tcp://127.0.0.1:1234/", ""), "http://127.0.0.1:1234");
    ASSERT_TEXT(found("tcp://[::1]", ""), "http://[::1]:2375");
    ASSERT_TEXT(found(":1234", ""), "http://localhost:1234");

    ASSERT_CONTAINS(found("tcp://localhost:port", ""), "whose port is not a number");
    ASSERT_CONTAINS(found("tcp://engine.test:2375", ""), "run the gateway where the engine is");
    ASSERT_CONTAINS(found("ssh://me@engine.test", ""), "DOCKER_HOST is ssh://me@engine.test");
}

TEST(the_tls_variables_choose_the_files_and_the_port)
{
    save("ca.pem", "");
    unsetenv("DOCKER_CERT_PATH");
    setenv("DOCKER_TLS_VERIFY", "1", 1);

    ASSERT_TEXT(found("tcp://localhost", ""), "https://localhost:2376");
    CU_ASSERT(text_ends_with(address.authority, "/ca.pem"));
    CU_ASSERT(text_empty(address.certificate) && !address.unverified);
    unsetenv("DOCKER_TLS_VERIFY");
}

TEST(a_context_counts_unless_there_is_a_host)
{
    save("config.json", "{\"currentContext\": \"work\"}");
    save("contexts/meta/" CONTEXT_ID "/meta.json",
         "{\"Endpoints\": {\"docker\": {\"Host\": \"tcp://localhost:1234\"}}}");

    ASSERT_TEXT(found("", ""), "http://localhost:1234");
    ASSERT_TEXT(found("unix:///a.sock", "work"), "/a.sock");
    ASSERT_CONTAINS(found("", "other"), "the Docker context \"other\" does not exist");

    save("contexts/tls/" CONTEXT_ID "/docker/key.pem", "");
    ASSERT_TEXT(found("", "work"), "https://localhost:1234");
    CU_ASSERT(text_ends_with(address.key, "/docker/key.pem"));
}

TEST(the_first_socket_that_exists_is_chosen)
{
    cleanup_arena struct arena arena = { 0 };
    const char *sockets[] = { arena_printf(&arena, "%s/first", unit_folder()),
                              arena_printf(&arena, "%s/second", unit_folder()) };
    struct error error;

    CU_ASSERT(engine_address_choose(&address, sockets, COUNT(sockets), &error) == 0);
    ASSERT_TEXT(address.socket, sockets[0]);

    save("second", "");
    CU_ASSERT(engine_address_choose(&address, sockets, COUNT(sockets), &error) == 0);
    ASSERT_TEXT(address.socket, sockets[1]);
}
