#include "drivers/docker/find.h"

#include <openssl/sha.h>

#include "base/text.h"
#include "drivers/image/credentials.h"
#include "drivers/json.h"

static struct engine_tls
tls_from_variables(const char *docker_folder)
{
    const char *folder = getenv("DOCKER_CERT_PATH");
    bool verified = !text_empty(getenv("DOCKER_TLS_VERIFY"));

    if (!verified && text_empty(getenv("DOCKER_TLS")))
        return (struct engine_tls){ 0 };
    return (struct engine_tls){ text_empty(folder) ? docker_folder : folder, !verified };
}

/* A context's files lie in folders that are named by the digest of its name. */
static int
find_context(struct engine_address *address, struct arena *arena, const char *docker_folder,
             const char *name, struct error *error)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char id[2 * SHA256_DIGEST_LENGTH + 1];

    SHA256((const uint8_t *)name, strlen(name), digest);
    text_hex(id, digest, sizeof(digest));

    const char *path = arena_printf(arena, "%s/contexts/meta/%s/meta.json", docker_folder, id);
    json_auto_t *context = json_read_settings(path, error);
    if (context == NULL)
        return -1;

    const char *host = json_text_at(context, "Endpoints.docker.Host");
    if (text_empty(host))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the Docker context \"%s\" does not exist; choose one with `docker "
                         "context use`",
                         name);

    struct engine_tls tls = {
        .folder = arena_printf(arena, "%s/contexts/tls/%s/docker", docker_folder, id),
        .unverified = json_is_true(json_at(context, "Endpoints.docker.SkipTLSVerify")),
    };
    if (!tls.unverified && access(tls.folder, F_OK) < 0)
        tls.folder = NULL;

    const char *origin = arena_printf(arena, "the Docker context \"%s\"", name);
    return engine_address_parse(address, host, origin, tls, error);
}

int
docker_find(struct engine_address *address, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = credentials_docker_folder(&arena);
    const char *host = getenv("DOCKER_HOST"), *context = getenv("DOCKER_CONTEXT");
    json_auto_t *settings = NULL;

    if (!text_empty(host))
        return engine_address_parse(address, host, "DOCKER_HOST", tls_from_variables(folder),
                                    error);

    if (text_empty(context)) {
        settings = json_read_settings(arena_printf(&arena, "%s/config.json", folder), error);
        if (settings == NULL)
            return -1;
        context = json_text_at(settings, "currentContext");
    }
    if (!text_empty(context) && !text_equal(context, "default"))
        return find_context(address, &arena, folder, context, error);

    const char *sockets[] = { "/var/run/docker.sock", engine_runtime_path(&arena, "docker.sock") };
    return engine_address_choose(address, sockets, COUNT(sockets), error);
}
