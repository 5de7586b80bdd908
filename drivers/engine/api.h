/*
 * Calls to an engine, by one job.
 *
 * An engine may take long over honest work, and says nothing meanwhile. So when a call has been
 * silent for a while we ping on another connection, and wait on only if the ping is answered.
 *
 * Only failing to reach the engine is UNAVAILABLE. A 404 is NOT_FOUND, a 409 ALREADY_EXISTS, a full
 * disk RESOURCE_EXHAUSTED, and any other refusal FAILED_PRECONDITION, all in the engine's words.
 */
#pragma once

#include "drivers/engine/engine.h"

#define API_PING_AFTER_MS 2000
#define API_PING_MS 4000
#define API_MAX_SILENCE_MS (10 * 60 * 1000)
#define API_MAX_LINE MIB

/* Starts zeroed. */
struct engine_client {
    struct engine *engine;
    struct driver_job *job;
    struct engine_facts facts;
    bool is_watch;

    struct http *http;
    struct http_response response; /* of the last call */
};

/* A call whose answer is a long series of JSON objects. Unlike others, it can be cancelled. */
struct api_stream {
    const char *method;
    const char *path;
    const char *header;   /* or NULL */
    const int *body_fd;   /* a tar to send; or NULL */
    const int *answer_fd; /* takes an answer that is not JSON after all; or NULL */
    bool endless;         /* silence is normal */

    void (*opened)(void *context);                  /* or NULL */
    void (*message)(void *context, const json_t *); /* or NULL */
    void *context;
};

#define cleanup_client CLEANUP(api_close)

/* Calls the engine only if its facts are not known yet. */
int api_open(struct engine_client *, struct engine *, struct driver_job *, struct error *);
void api_close(struct engine_client *);

/* Makes the next api_open look for the engine and learn its facts again. */
void api_forget(struct engine *);

/* A path gets our version in front, unless it starts with one. The body may be NULL. */
int api_call(struct engine_client *, const char *method, const char *path, const json_t *body,
             struct error *);

json_t *api_get(struct engine_client *, const char *path, struct error *);

/* An object that reports an error ends the stream with it. */
int api_stream(struct engine_client *, const struct api_stream *, struct error *);

/* The value for ?filters= that selects what has this label. */
const char *api_label_filter(struct engine_client *, const char *label, const char *value);

/* Where a path in a container is read and written as a tar. `container` is its path in the API. */
const char *api_archive_path(struct engine_client *, const char *container, const char *path);
