#include "gateway/store/sql.h"

#include <endian.h>
#include <netdb.h>
#include <poll.h>

#include "base/log.h"
#include "base/text.h"

#define CONNECT_TIMEOUT_SECONDS "3"

/* Longer than a frozen gateway can hold up the others' writes. */
#define SILENCE_MS 8000

static const char *
option(const PQconninfoOption *options, const char *keyword, const char *fallback)
{
    while (options->keyword != NULL && !text_equal(options->keyword, keyword))
        options++;
    return text_empty(options->val) ? fallback : options->val;
}

int
sql_configure(struct sql_session *session, const char *url, struct error *error)
{
    if (libpq_load(error) < 0)
        return -1;

    /* libpq's own complaint would quote the URL. */
    PQconninfoOption *options = libpq.conninfoParse(url, NULL);

    if (options != NULL) {
        session->label = xasprintf("%s:%s/%s", option(options, "host", ""),
                                   option(options, "port", "5432"), option(options, "dbname", ""));
        libpq.conninfoFree(options);
    }

    /* A bare @ or / in a password leaves a part of it where a host or a name should be. */
    if (session->label == NULL || strchr(session->label, '@') != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the database URL is not postgres://USER:PASSWORD@HOST:PORT/NAME?OPTIONS "
                         "with options that libpq knows; in a password, write @ as %%40, / as "
                         "%%2F and %% as %%25");
    session->url = xstrdup(url);
    return 0;
}

void
sql_hang_up(struct sql_session *session, const struct error *why)
{
    session->failure = *why;
    libpq.finish(take_pointer(&session->connection));
}

int
sql_fail(struct sql_session *session, const char *why, struct error *error)
{
    error_set(error, ERROR_UNAVAILABLE, "the database is unavailable: %.*s",
              (int)strcspn(why, "\n"), why);
    sql_hang_up(session, error);
    return -1;
}

static void
log_remark(UNUSED void *context, const char *message)
{
    log_debug("PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

int
sql_connect(struct sql_session *session, struct error *error)
{
    /* The URL overrides what comes before it, and what comes after overrides the URL. */
    const char *const keywords[] = { "connect_timeout", "fallback_application_name", "dbname",
                                     "client_encoding", NULL };
    const char *const values[] = { CONNECT_TIMEOUT_SECONDS, "nacre", session->url, "UTF8", NULL };

    session->connection = must_allocate(libpq.connectdbParams(keywords, values, true));
    if (libpq.status(session->connection) != CONNECTION_OK ||
        libpq.setnonblocking(session->connection, true) < 0)
        return sql_fail(session, libpq.errorMessage(session->connection), error);

    libpq.setNoticeProcessor(session->connection, log_remark, NULL);
    return 0;
}

void
sql_own_address(const struct sql_session *session, char address[INET6_ADDRSTRLEN])
{
    struct sockaddr_storage own = { 0 };
    socklen_t size = sizeof(own);

    if (getsockname(libpq.socket(session->connection), (struct sockaddr *)&own, &size) < 0 ||
        own.ss_family == AF_UNIX ||
        getnameinfo((struct sockaddr *)&own, size, address, INET6_ADDRSTRLEN, NULL, 0,
                    NI_NUMERICHOST) != 0)
        (void)snprintf(address, INET6_ADDRSTRLEN, "127.0.0.1");
}

void
sql_free(struct sql_session *session)
{
    if (session->connection != NULL)
        libpq.finish(session->connection);
    free(session->label);
    free(session->url);
}

/* Until the next result can be had without blocking. */
static int
await_result(struct sql_session *session, struct error *error)
{
    PGconn *connection = session->connection;

    for (int unsent; (unsent = libpq.flush(connection)) != 0 || libpq.isBusy(connection);) {
        struct pollfd wait = { libpq.socket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0 };

        if (unsent >= 0 && TEMP_FAILURE_RETRY(poll(&wait, 1, SILENCE_MS)) <= 0)
            return sql_fail(session, "it does not answer", error);
        if (unsent < 0 || !libpq.consumeInput(connection))
            return sql_fail(session, libpq.errorMessage(connection), error);
    }
    return 0;
}

/* A statement that is merely refused, as on a full disk, leaves the session as it was. */
static bool
ends_session(const PGresult *result)
{
    const char *severity = libpq.resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);

    return libpq.resultStatus(result) == PGRES_FATAL_ERROR &&
           (severity == NULL || !text_equal(severity, "ERROR"));
}

/* The last result of what was sent. */
static PGresult *
collect(struct sql_session *session, bool sent, struct error *error)
{
    cleanup_result PGresult *last = NULL;

    if (!sent) {
        sql_fail(session, libpq.errorMessage(session->connection), error);
        return NULL;
    }

    while (await_result(session, error) == 0) {
        PGresult *next = libpq.getResult(session->connection);

        if (next == NULL && libpq.resultStatus(last) != PGRES_FATAL_ERROR)
            return take_pointer(&last);
        if (next == NULL) {
            error_set(error, ERROR_UNAVAILABLE, "the database failed: %s",
                      libpq.resultErrorField(last, PG_DIAG_MESSAGE_PRIMARY));
            break;
        }

        libpq.clear(last);
        last = next;
        if (ends_session(last)) {
            sql_fail(session, libpq.resultErrorMessage(last), error);
            break;
        }
    }
    return NULL;
}

int
sql_execute(struct sql_session *session, const char *statements, struct error *error)
{
    if (session->connection == NULL) {
        *error = session->failure;
        return -1;
    }

    cleanup_result PGresult *result =
        collect(session, libpq.sendQuery(session->connection, statements), error);
    return result == NULL ? -1 : 0;
}

PGresult *
sql_query(struct sql_session *session, const char *statement, const struct slice *parameters,
          size_t count, struct error *error)
{
    const char *values[SQL_MAX_PARAMETERS] = { 0 };
    int sizes[SQL_MAX_PARAMETERS] = { 0 }, binary[SQL_MAX_PARAMETERS] = { 0 };

    if (session->connection == NULL) {
        *error = session->failure;
        return NULL;
    }

    for (size_t i = 0; i < count; i++) {
        values[i] = parameters[i].size == 0 ? "" : (const char *)parameters[i].data;
        sizes[i] = (int)parameters[i].size;
        binary[i] = true;
    }

    bool sent = libpq.sendQueryParams(session->connection, statement, (int)count, NULL, values,
                                      sizes, binary, true);
    return collect(session, sent, error);
}

void
sql_free_result(PGresult **result)
{
    libpq.clear(*result);
}

struct slice
sql_text(const char *text)
{
    return (struct slice){ (const uint8_t *)text, text == NULL ? 0 : strlen(text) };
}

uint64_t
sql_number(const PGresult *result, int row, int column)
{
    uint64_t number = 0;

    if (libpq.getlength(result, row, column) == sizeof(number))
        memcpy(&number, libpq.getvalue(result, row, column), sizeof(number));
    return be64toh(number);
}

struct slice
sql_copy(const PGresult *result, int row, int column, struct arena *arena)
{
    size_t size = (size_t)libpq.getlength(result, row, column);

    return (struct slice){ arena_copy(arena, libpq.getvalue(result, row, column), size), size };
}
