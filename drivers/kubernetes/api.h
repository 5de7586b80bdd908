/*
 * Blocking calls to the API server. One that is throttled, or meets a passing fault of the
 * server's, is tried again after the pause that the server asks for.
 *
 * A refusal has the server's words, and the code NOT_FOUND, ALREADY_EXISTS, OUT_OF_RANGE (410
 * Gone), UNAVAILABLE or FAILED_PRECONDITION.
 */
#pragma once

#include "drivers/json.h"
#include "drivers/kubernetes/state.h"

#define KUBE_MAX_TRIES 6
#define KUBE_MAX_PAUSE_MS 10000
#define KUBE_PAGE_SIZE 100

/* For one thread. */
struct kube_client {
    struct kubernetes *kubernetes;
    struct driver_job *job;
    struct http *http;
    struct http_response response;
};

#define cleanup_kube CLEANUP(kube_close)

struct kube_client kube_open(struct driver *, struct driver_job *);
void kube_close(struct kube_client *);

/* A path with no leading slash, such as "pods/NAME", is within the sandboxes' namespace. */
int kube_send(struct kube_client *, const char *path, const struct http_request *, struct error *);

/* The body of the last response. */
json_t *kube_answer(const struct kube_client *, struct error *);

json_t *kube_get(struct kube_client *, const char *path, struct error *);

/* These take the object, and succeed if it is already there, or already gone. */
int kube_create(struct kube_client *, const char *path, json_t *object, struct error *);
int kube_delete(struct kube_client *, const char *path, struct error *);

/* The path of this gateway's objects of a kind, with a query that may be added to. */
const char *kube_ours(struct kube_client *, const char *kind, struct arena *);

/* Adds the id of each sandbox that has one of that kind, and returns the list's version. */
const char *kube_list_ids(struct kube_client *, const char *kind, struct strings *ids,
                          struct arena *, struct error *);

/* The same for the objects whose names have another prefix before the id. */
const char *kube_list_named(struct kube_client *, const char *kind, const char *prefix,
                            struct strings *ids, struct arena *, struct error *);

/* Sleeps. Fails if the job is cancelled meanwhile. */
int kube_pause(struct kube_client *, int64_t milliseconds, struct error *);
