/* Finding an engine, agreeing on a version with it, and remembering what it is. */
#include <sys/utsname.h>

#include "base/number.h"
#include "base/text.h"
#include "drivers/engine/api.h"

/* The versions 1.N of Docker's API that this driver is written for. */
#define OLDEST_API 41
#define NEWEST_API 44

/* N of "1.N", or 0. */
static unsigned
api_minor(const json_t *version, const char *key)
{
    const char *digits = text_after(json_text_at(version, key), "1.");
    struct error ignored;
    uint64_t minor = 0;

    if (digits != NULL)
        (void)number_parse(digits, 1, UINT16_MAX, &minor, &ignored);
    return (unsigned)minor;
}

static int
read_version(struct engine_client *client, const json_t *version, struct error *error)
{
    struct engine_facts *facts = &client->facts;
    const char *title = client->engine->kind->title;
    const char *kernel = json_text_at(version, "KernelVersion");
    unsigned newest = api_minor(version, "ApiVersion");
    struct utsname host;

    text_escape(facts->version, sizeof(facts->version), json_text_at(version, "Version"));
    text_escape(facts->architecture, sizeof(facts->architecture), json_text_at(version, "Arch"));

    if (newest < OLDEST_API)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "%s %s at %s is too old: install Docker 20.10, Podman 4 or later", title,
                         facts->version, facts->address.shown);

    /* A socket can be a tunnel, as those of Docker Desktop and `podman machine` are. */
    if (uname(&host) == 0 && !text_equal(kernel, host.release))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "%s at %s runs on another host or in a virtual machine (its kernel is "
                         "%s, ours %s); a sandbox shares a socket with its gateway, so use an "
                         "engine on this host",
                         title, facts->address.shown, kernel, host.release);

    facts->api_minor = MAX(MIN(newest, NEWEST_API), api_minor(version, "MinAPIVersion"));
    return 0;
}

static int
learn(struct engine_client *client, struct error *error)
{
    const struct engine_kind *kind = client->engine->kind;

    client->facts = (struct engine_facts){ 0 };
    if (kind->find(&client->facts.address, error) < 0)
        return -1;

    json_auto_t *version = api_get(client, "/version", error);
    if (version == NULL || read_version(client, version, error) < 0 ||
        kind->describe(client, version, error) < 0) {
        /* From some operations, NOT_FOUND would say that a sandbox is gone. */
        if (error->code == ERROR_NOT_FOUND)
            error->code = ERROR_FAILED_PRECONDITION;
        return -1;
    }
    return 0;
}

int
api_open(struct engine_client *client, struct engine *engine, struct driver_job *job,
         struct error *error)
{
    client->engine = engine;
    client->job = job;
    if (client->http == NULL)
        client->http = http_open();

    pthread_mutex_lock(&engine->lock);
    bool known = engine->known;
    client->facts = engine->facts;
    pthread_mutex_unlock(&engine->lock);

    if (known)
        return 0;
    if (learn(client, error) < 0)
        return -1;

    pthread_mutex_lock(&engine->lock);
    engine->known = true;
    engine->facts = client->facts;
    pthread_mutex_unlock(&engine->lock);
    return 0;
}

void
api_forget(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->known = false;
    pthread_mutex_unlock(&engine->lock);
}

void
api_close(struct engine_client *client)
{
    http_close(&client->http);
    http_response_free(&client->response);
}
