#include "gateway/backup/control_server.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/frame.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "gateway/backup/control.h"
#include "gateway/lifecycle/taking.h"
#include "gateway/rpc/drain.h"
#include "gateway/snapshot/sweep.h"

#define RETRY_MS 1000

struct connection {
    struct arena arena;
    struct frame_stream stream;
    struct poller *poller; /* NULL once the other end has gone */
    bool has_asked;

    struct taking *taking;
    struct driver *driver;
    const char *snapshot; /* spared while the connection lasts */
};

static struct {
    const struct gateway_config *config;
    void (*restart)(void);
    int listener;
    struct poller *poller;
    struct timer *retry;
    size_t count;
} server;

static void
end(struct connection *connection)
{
    poller_free(take_pointer(&connection->poller));
    if (connection->taking != NULL) {
        taking_cancel(connection->taking);
        return;
    }

    if (connection->snapshot != NULL) {
        sweep_spare_no_more(connection->snapshot);
        sweep_snapshot(connection->driver, connection->snapshot, NULL, NULL);
    }
    frame_stream_close(&connection->stream);
    arena_free(&connection->arena);
    free(connection);
    server.count--;
}

/* A failure means a hang-up, which the poller reports. */
static void
answer(struct connection *connection, char verdict, const char *text)
{
    const char *whole = arena_printf(&connection->arena, "%c%s", verdict, text);

    (void)control_send(&connection->stream, whole, &(struct error){ 0 });
}

static void
taken(void *context, const struct error *error)
{
    struct connection *connection = context;

    connection->taking = NULL;
    if (connection->poller == NULL)
        end(connection);
    else if (error != NULL)
        answer(connection, CONTROL_REFUSED, error->message);
    else
        answer(connection, CONTROL_GRANTED, connection->snapshot);
}

static int
take_snapshot(struct connection *connection, const char *sandbox_id, struct error *error)
{
    struct sandbox *sandbox = sandbox_by_id(sandbox_id);

    if (sandbox == NULL)
        return error_set(error, ERROR_NOT_FOUND, "it has been deleted");

    const SnapshotRecord *record = taking_describe(sandbox, &connection->arena, error);
    if (record == NULL)
        return -1;

    connection->driver = sandbox->driver;
    connection->snapshot = record->id;
    sweep_spare(record->id);
    connection->taking = taking_begin(sandbox, &(struct driver_snapshot){ .id = record->id }, taken,
                                      connection, error);
    return connection->taking == NULL ? -1 : 0;
}

/* The asker has another working folder, and no need of a password. */
static const char *
database_url(struct arena *arena)
{
    const char *url = server.config->db_url;
    struct error ignored;

    if (store_url_is_shared(url))
        return "postgres://";

    const char *path = store_path(url, arena, &ignored);
    cleanup_free char *real = path == NULL ? NULL : realpath(path, NULL);
    return real == NULL ? url : arena_printf(arena, "sqlite:%s", real);
}

static int
obey(struct connection *connection, const char *request, struct error *error)
{
    const char *sandbox_id = text_after(request, CONTROL_SNAPSHOT);

    if (text_equal(request, CONTROL_DATABASE)) {
        answer(connection, CONTROL_GRANTED, database_url(&connection->arena));
        return 0;
    }
    if (drain_has_begun())
        return error_set(error, ERROR_UNAVAILABLE, "the gateway is stopping");
    if (sandbox_id != NULL)
        return take_snapshot(connection, sandbox_id, error);
    if (!text_equal(request, CONTROL_RESTART))
        return error_set(error, ERROR_UNIMPLEMENTED,
                         "the running gateway is older than this program: restart it");

    answer(connection, CONTROL_GRANTED, "");
    server.restart();
    return 0;
}

static void
readable(void *context, UNUSED int events)
{
    struct connection *connection = context;
    cleanup_frame_fds struct frame_fds none = { 0 };
    struct slice request;
    struct error error;

    int received = frame_receive(&connection->stream, &request, &none, &error);
    if (received == 0)
        return;
    if (received < 0 || connection->has_asked) {
        end(connection);
        return;
    }

    connection->has_asked = true;
    if (obey(connection, arena_copy(&connection->arena, request.data, request.size), &error) < 0)
        answer(connection, CONTROL_REFUSED, error.message);
}

static bool
is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static void
resume_accepting(UNUSED void *context)
{
    poller_want(server.poller, POLLER_READ);
}

static void
accept_one(UNUSED void *context, UNUSED int events)
{
    cleanup_fd int fd = accept4(server.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    /* Out of descriptors, the listener stays readable. */
    if (fd < 0 && errno != EAGAIN) {
        poller_want(server.poller, 0);
        timer_start(server.retry, RETRY_MS);
    }
    if (fd < 0 || server.count >= CONTROL_MAX_CONNECTIONS || !is_own_user(fd))
        return;

    struct connection *connection = xcalloc(1, sizeof(*connection));
    frame_stream_open(&connection->stream, take_fd(&fd), CONTROL_MAX_SIZE);
    connection->poller = poller_new(connection->stream.fd, readable, connection);
    poller_want(connection->poller, POLLER_READ);
    server.count++;
}

void
control_server_open(const struct gateway_config *config, void (*restart)(void))
{
    cleanup_fd int folder = open(config->state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct error error;

    server.listener = folder < 0 ? error_errno(&error, "cannot open %s", config->state_folder)
                                 : socket_listen(folder, CONTROL_SOCKET, &error);
    if (server.listener < 0) {
        log_warn("backup and restore will not reach this gateway: %s", error.message);
        return;
    }

    server.config = config;
    server.restart = restart;
    server.retry = timer_new(resume_accepting, NULL);
    server.poller = poller_new(server.listener, accept_one, NULL);
    resume_accepting(NULL);
}
