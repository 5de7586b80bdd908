#include "drivers/kubernetes/api.h"

#include <poll.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "drivers/kubernetes/objects.h"

#define FIRST_PAUSE_MS 100
#define CANCEL_CHECK_MS 100

struct kube_client
kube_open(struct driver *driver, struct driver_job *job)
{
    return (
        struct kube_client){ .kubernetes = kubernetes_of(driver), .job = job, .http = http_open() };
}

void
kube_close(struct kube_client *client)
{
    http_close(&client->http);
    http_response_free(&client->response);
}

int
kube_pause(struct kube_client *client, int64_t milliseconds, struct error *error)
{
    int64_t until_ms = clock_steady_ms() + milliseconds;

    while (!client->job->cancelled) {
        int64_t left_ms = until_ms - clock_steady_ms();

        if (left_ms <= 0)
            return 0;
        (void)poll(NULL, 0, (int)MIN(left_ms, CANCEL_CHECK_MS));
    }
    return error_set(error, ERROR_CANCELLED, "cancelled");
}

json_t *
kube_answer(const struct kube_client *client, struct error *error)
{
    const struct buffer *body = &client->response.body;

    return json_parse((struct slice){ body->data, body->size }, "the cluster's answer", error);
}

static int
explain_refusal(const struct kube_client *client, struct error *error)
{
    json_auto_t *refusal = kube_answer(client, error);
    const char *message = json_text_at(refusal, "message");
    int status = client->response.status;
    enum error_code code = ERROR_FAILED_PRECONDITION;

    /* Any other 409 is a lost race for a quota. A 404 that is no Status is some proxy's. */
    if (text_equal(json_text_at(refusal, "reason"), "AlreadyExists"))
        code = ERROR_ALREADY_EXISTS;
    else if (text_equal(json_text_at(refusal, "reason"), "NotFound"))
        code = ERROR_NOT_FOUND;
    else if (status == 410)
        code = ERROR_OUT_OF_RANGE;
    else if (status == 409 || status == 429 || status >= 500)
        code = ERROR_UNAVAILABLE;

    if (status == 401)
        return error_set(error, code, "the cluster does not accept the gateway's credentials");
    if (text_empty(message))
        return error_set(error, code, "the cluster answers with HTTP status %d", status);
    return error_set(error, code, "the cluster answers: %s", message);
}

static int
send_once(struct kube_client *client, const char *path, struct http_request request,
          struct error *error)
{
    struct kubernetes *kubernetes = client->kubernetes;
    cleanup_arena struct arena arena = { .secret = true };

    if (path[0] != '/')
        path = arena_printf(&arena, "/api/v1/namespaces/%s/%s", kubernetes->namespace, path);
    request.cancelled = &client->job->cancelled;
    strings_add(&request.headers, &arena, "Accept: application/json");
    strings_add(&request.headers, &arena, "Content-Type: application/json");

    if (kube_login_apply(&kubernetes->login, &request, path, &arena, error) < 0)
        return -1;
    if (http_send(client->http, &request, &client->response, error) == 0)
        return 0;
    if (error->code != ERROR_UNAVAILABLE)
        return -1;
    return error_wrap(error, "cannot reach the cluster at %s", kubernetes->login.config.server);
}

static int64_t
pause_before(const struct kube_client *client, int try)
{
    cleanup_arena struct arena arena = { 0 };
    const char *asked = http_header(&client->response, &arena, "Retry-After");
    struct error ignored;
    uint64_t seconds;

    if (asked == NULL || number_parse(asked, 1, INT32_MAX, &seconds, &ignored) < 0)
        return FIRST_PAUSE_MS << (try - 1);
    return MIN((int64_t)seconds * 1000, KUBE_MAX_PAUSE_MS);
}

int
kube_send(struct kube_client *client, const char *path, const struct http_request *request,
          struct error *error)
{
    for (int try = 1;; try++) {
        if (send_once(client, path, *request, error) < 0)
            return -1;
        if (client->response.status / 100 == 2)
            return 0;

        explain_refusal(client, error);
        if (client->response.status == 401 && try == 1)
            kube_login_forget(&client->kubernetes->login);
        else if (error->code != ERROR_UNAVAILABLE || try == KUBE_MAX_TRIES ||
                 kube_pause(client, pause_before(client, try), error) < 0)
            return -1;
    }
}

json_t *
kube_get(struct kube_client *client, const char *path, struct error *error)
{
    const struct http_request request = { .method = "GET" };

    return kube_send(client, path, &request, error) < 0 ? NULL : kube_answer(client, error);
}

int
kube_create(struct kube_client *client, const char *path, json_t *object, struct error *error)
{
    cleanup_free char *text = must_allocate(json_dumps(object, JSON_COMPACT));
    const struct http_request request = { .method = "POST",
                                          .body = { (uint8_t *)text, strlen(text) } };

    json_decref(object);
    if (kube_send(client, path, &request, error) < 0 && error->code != ERROR_ALREADY_EXISTS)
        return -1;
    return 0;
}

int
kube_delete(struct kube_client *client, const char *path, struct error *error)
{
    const struct http_request request = { .method = "DELETE" };

    return kube_send(client, path, &request, error) < 0 && error->code != ERROR_NOT_FOUND ? -1 : 0;
}

const char *
kube_ours(struct kube_client *client, const char *kind, struct arena *arena)
{
    return arena_printf(arena, "%s?labelSelector=" KUBE_LABEL_GATEWAY "%%3D%s", kind,
                        client->kubernetes->driver.settings->gateway_id);
}

const char *
kube_list_named(struct kube_client *client, const char *kind, const char *prefix,
                struct strings *ids, struct arena *arena, struct error *error)
{
    const char *ours = kube_ours(client, kind, arena), *next = "";
    const json_t *item;
    size_t i;

    for (;;) {
        json_auto_t *page = kube_get(
            client, arena_printf(arena, "%s&limit=%d&continue=%s", ours, KUBE_PAGE_SIZE, next),
            error);
        if (page == NULL)
            return NULL;

        json_array_foreach(json_at(page, "items"), i, item) {
            const char *id = text_after(json_text_at(item, "metadata.name"), prefix);

            if (id != NULL && driver_is_id(id))
                strings_add(ids, arena, arena_strdup(arena, id));
        }

        next = http_escape(arena, json_text_at(page, "metadata.continue"));
        if (text_empty(next))
            return arena_strdup(arena, json_text_at(page, "metadata.resourceVersion"));
    }
}

const char *
kube_list_ids(struct kube_client *client, const char *kind, struct strings *ids,
              struct arena *arena, struct error *error)
{
    return kube_list_named(client, kind, KUBE_NAME_PREFIX, ids, arena, error);
}
