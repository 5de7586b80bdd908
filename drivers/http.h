/*
 * Blocking HTTP through libcurl, over TCP or a unix socket, with bodies streamed both ways.
 *
 * A client keeps its connections open between requests, and belongs to one thread at a time. A
 * request succeeds if a whole response arrived, whatever its status. It fails with UNAVAILABLE if
 * the server cannot be reached, breaks off or falls silent, with FAILED_PRECONDITION if libcurl is
 * missing, with CANCELLED, or with the error of a callback. The usual proxy variables apply, except
 * to this host.
 */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define HTTP_MAX_BODY (16 * MIB) /* of one that is kept and not streamed */
#define HTTP_MAX_HEADERS (256 * KIB)
#define HTTP_MAX_REDIRECTS 10
#define HTTP_CONNECT_MS 5000
#define HTTP_SILENCE_MS 30000
#define HTTP_FOREVER INT64_MAX

/* Paths of PEM files, each of which may be NULL. */
struct http_tls {
    const char *authority; /* in place of the system's */
    const char *certificate;
    const char *key;
    bool unverified;
    bool with_system; /* the system's authorities count too */
    bool is_text;     /* the three are the files' contents */
};

/* Only the URL is required. */
struct http_request {
    const char *method; /* GET if NULL */
    const char *url;
    const char *unix_socket;
    const char *proxy;      /* a URL, in place of the variables' */
    const char *connect_to; /* HOST:PORT to dial in place of the URL's, which is still verified */
    struct http_tls tls;

    /* "Name: value". Authorization does not follow a redirect to another host, port or scheme. */
    struct strings headers;
    bool follow_redirects; /* never from https to http */

    /* The body is either given, or asked for until `send` returns 0. */
    struct slice body;
    ssize_t (*send)(void *context, void *data, size_t size, struct error *);

    /* Gets the body of a 2xx response in pieces. Any other body is kept in the response. */
    int (*receive)(void *context, struct slice piece, struct error *);

    /* Told when the headers of a 2xx response are in. */
    void (*accepted)(void *context);

    /* Asked after each silence whether the server is merely busy, which earns it another. */
    bool (*is_busy)(void *context, int64_t silent_ms);
    void *context;

    int64_t silence_ms;           /* the longest time with no byte moving; 0 is HTTP_SILENCE_MS */
    const atomic_bool *cancelled; /* heeded within a tenth of a second */
};

/* Starts zeroed. A request empties it first, so one may serve several. */
struct http_response {
    int status;
    bool redirected; /* so it may be another server's */
    struct buffer headers;
    struct buffer body;
};

#define cleanup_http CLEANUP(http_close)
#define cleanup_response CLEANUP(http_response_free)

struct http *http_open(void);

/* Takes NULL, and leaves it. */
void http_close(struct http **);

/* From any thread: the request under way, or else the next, fails with CANCELLED. */
void http_interrupt(struct http *);

int http_send(struct http *, const struct http_request *, struct http_response *, struct error *);

/* The value of the first header of that name, in any case, or NULL. */
const char *http_header(const struct http_response *, struct arena *, const char *name);

void http_response_free(struct http_response *);

/* Percent-encodes text for a query or a form. */
const char *http_escape(struct arena *, const char *text);

/* Whether the URL's host is localhost or a loopback address. */
bool http_is_loopback(const char *url);
