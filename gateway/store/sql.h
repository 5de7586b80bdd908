/*
 * One session with PostgreSQL. Calls block, but never for long: a server that falls silent is
 * hung up on, and it then undoes what was begun.
 *
 * No error or log line holds the password.
 */
#pragma once

#include <netinet/in.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "gateway/store/libpq.h"

#define SQL_MAX_PARAMETERS 8

/* Starts zeroed. */
struct sql_session {
    char *url;
    char *label;          /* names the database for people */
    PGconn *connection;   /* NULL while there is none */
    struct error failure; /* why there is none */
};

/* Loads libpq, checks the URL, and keeps a copy. If this fails, only sql_free may follow. */
int sql_configure(struct sql_session *, const char *url, struct error *);

int sql_connect(struct sql_session *, struct error *);
void sql_hang_up(struct sql_session *, const struct error *why);
void sql_free(struct sql_session *);

/* Of our end of the connection; loopback for a unix socket. */
void sql_own_address(const struct sql_session *, char address[INET6_ADDRSTRLEN]);

/* Hangs up, and sets `error` to UNAVAILABLE with the first line of `why`. Returns -1. */
int sql_fail(struct sql_session *, const char *why, struct error *);

/* Runs statements that take no parameters and give no rows. */
int sql_execute(struct sql_session *, const char *statements, struct error *);

/* Parameters are of type text or bytea, and results are in binary. */
PGresult *sql_query(struct sql_session *, const char *statement, const struct slice *parameters,
                    size_t count, struct error *);

#define cleanup_result CLEANUP(sql_free_result)
void sql_free_result(PGresult **);

struct slice sql_text(const char *);

/* A column of type bigint; and one of type text or bytea, with a NUL behind the copy. */
uint64_t sql_number(const PGresult *, int row, int column);
struct slice sql_copy(const PGresult *, int row, int column, struct arena *);
