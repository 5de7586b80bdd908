/* A scripted HTTP server on a unix socket, for what a real engine cannot be made to show. */
#pragma once

#include <pthread.h>
#include <sys/un.h>

#include "base/buffer.h"

/* The first row whose `request` starts the request line answers. A NULL request ends the table. */
struct reply {
    const char *request; /* "GET /version" */
    int status;          /* 0 never answers */
    const char *body;
};

struct server {
    struct sockaddr_un address; /* in the test's folder */
    const struct reply *replies;
    struct buffer received; /* every request, whole; read it after server_stop */
    int fd;
    pthread_t thread;
};

void server_start(struct server *, const struct reply *replies);

/* Returns all that was received, in memory that the caller frees. */
char *server_stop(struct server *);
