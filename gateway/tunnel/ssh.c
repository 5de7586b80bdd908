#include "gateway/tunnel/ssh.h"

#include <sys/stat.h>

#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/child.h"
#include "gateway/peer.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/link.h"

#define MAX_MESSAGE (512 * KIB)

/* Over all sandboxes: each is a process of the gateway's, outside of any sandbox's limits. */
#define MAX_SERVERS 1024

/* A server that has left this many sockets unread gets no more. */
#define MAX_UNSENT_FDS 256

/* A stream of the server's, and the one on the link that stands for it. */
struct relayed {
    TAILQ_ENTRY(relayed) entry;
    struct ssh_server *server;
    uint64_t id;
    struct link_stream stream;

    struct audit_entry *audit; /* NULL once its record has ended */
    bool is_command;
    enum error_code outcome;
};

struct ssh_server {
    struct sandbox *sandbox;
    const char *caller;
    struct child *process;
    struct peer *peer; /* NULL once it has gone */
    TAILQ_HEAD(, relayed) streams;
};

static size_t n_servers;

static void
end_record(struct relayed *relayed)
{
    const struct error error = { .code = relayed->outcome };

    audit_end(take_pointer(&relayed->audit), error.code == ERROR_NONE ? NULL : &error);
}

static void
release(struct relayed *relayed)
{
    end_record(relayed);
    link_close_stream(&relayed->stream);
    TAILQ_REMOVE(&relayed->server->streams, relayed, entry);
    free(relayed);
}

static void
hang_up(struct ssh_server *server)
{
    struct relayed *relayed, *next;

    TAILQ_FOREACH_SAFE(relayed, &server->streams, entry, next)
        release(relayed);
    peer_close(take_pointer(&server->peer));
    child_end(take_pointer(&server->process));
}

static void
answer(struct ssh_server *server, uint64_t id, Link__Up up, struct frame_fds *fds)
{
    struct error ignored;

    up.stream = id;
    if (peer_unsent_fds(server->peer) >= MAX_UNSENT_FDS ||
        peer_send(server->peer, &up, fds, &ignored) < 0)
        hang_up(server);
}

static void
refuse(struct ssh_server *server, uint64_t id, const struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    Link__Failure failure = LINK__FAILURE__INIT;
    Link__Up up = LINK__UP__INIT;

    failure.code = error->code;
    failure.message = text_escaped(&arena, error->message);
    up.body_case = LINK__UP__BODY_FAILURE;
    up.failure = &failure;
    answer(server, id, up, NULL);
}

static void
note_outcome(struct relayed *relayed, const Link__Up *up)
{
    struct error failure = { .code = ERROR_NONE };

    if (up->body_case == LINK__UP__BODY_FAILURE)
        link_read_failure(up->failure, &failure);
    if (up->body_case == LINK__UP__BODY_EXIT && relayed->is_command)
        audit_set_exit(relayed->audit, up->exit->code, up->exit->timed_out, false);
    relayed->outcome = failure.code;
}

static void
supervisor_spoke(struct link_stream *stream, const Link__Up *up, struct frame_fds *fds)
{
    struct relayed *relayed = CONTAINER_OF(stream, struct relayed, stream);

    note_outcome(relayed, up);
    answer(relayed->server, relayed->id, *up, fds);
}

static void
link_lost(struct link_stream *stream, UNUSED const struct error *error)
{
    hang_up(CONTAINER_OF(stream, struct relayed, stream)->server);
}

/* The server may not change a file's mode itself. */
static int
share_pipes(const struct frame_fds *fds, struct error *error)
{
    for (size_t i = 0; i < fds->count; i++) {
        struct stat status;

        if (fstat(fds->fd[i], &status) < 0 || !S_ISFIFO(status.st_mode) ||
            fchmod(fds->fd[i], DEFFILEMODE) < 0)
            return error_set(error, ERROR_INVALID_ARGUMENT, "a command's streams must be pipes");
    }
    return 0;
}

static void
begin_record(struct relayed *relayed, const Link__Down *down, struct arena *arena)
{
    const struct ssh_server *server = relayed->server;

    if (down->body_case == LINK__DOWN__BODY_EXEC) {
        relayed->audit = audit_begin(down->exec->attach ? "SshAttach" : "SshExec", server->caller,
                                     server->sandbox);
        relayed->is_command = true;
        audit_set_command(relayed->audit, server->sandbox, down->exec);
    } else if (down->body_case == LINK__DOWN__BODY_DIAL) {
        relayed->audit = audit_begin("SshForward", server->caller, server->sandbox);
        audit_add_argument(relayed->audit, arena_printf(arena, "port=%u", down->dial->port));
    } else {
        relayed->audit = audit_begin("Sftp", server->caller, server->sandbox);
    }
    audit_save(relayed->audit);
}

static void
count(struct relayed *relayed, const Link__Tally *tally)
{
    audit_count_input(relayed->audit, (struct slice){ tally->input.data, tally->input.len });
    audit_count_unseen_input(relayed->audit, tally->more_input);
    audit_count_output(relayed->audit, tally->output);
    if (tally->last)
        end_record(relayed);
}

static void
open_stream(struct ssh_server *server, Link__Down down, struct frame_fds *fds)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_free struct relayed *relayed = xmalloc(sizeof(*relayed));
    struct error error;

    *relayed = (struct relayed){
        .server = server,
        .id = down.stream,
        .stream = { .received = supervisor_spoke, .lost = link_lost },
        .outcome = ERROR_CANCELLED,
    };
    if (down.body_case == LINK__DOWN__BODY_EXEC)
        grant_add_placeholders(server->sandbox, down.exec, &arena);
    begin_record(relayed, &down, &arena);

    if (share_pipes(fds, &error) < 0 ||
        link_open_stream(server->sandbox->link, &relayed->stream, &down, fds, &error) < 0) {
        audit_end(relayed->audit, &error);
        refuse(server, relayed->id, &error);
        return;
    }

    TAILQ_INSERT_HEAD(&server->streams, relayed, entry);
    relayed = NULL;
}

static struct relayed *
find_stream(struct ssh_server *server, uint64_t id)
{
    struct relayed *relayed;

    TAILQ_FOREACH(relayed, &server->streams, entry) {
        if (relayed->id == id)
            break;
    }
    return relayed;
}

static void
server_spoke(void *context, const void *message, struct frame_fds *fds)
{
    struct ssh_server *server = context;
    Link__Down down = *(const Link__Down *)message;
    struct relayed *relayed = find_stream(server, down.stream);

    switch (down.body_case) {
    case LINK__DOWN__BODY_EXEC:
    case LINK__DOWN__BODY_FILES:
    case LINK__DOWN__BODY_DIAL:
        open_stream(server, down, fds);
        break;
    case LINK__DOWN__BODY_RESIZE:
    case LINK__DOWN__BODY_SIGNAL:
    case LINK__DOWN__BODY_END_INPUT:
        if (relayed != NULL)
            link_send(&relayed->stream, &down);
        break;
    case LINK__DOWN__BODY_TALLY:
        if (relayed != NULL && relayed->is_command)
            count(relayed, down.tally);
        break;
    case LINK__DOWN__BODY_RELEASE:
        if (relayed != NULL)
            release(relayed);
        break;
    default:
        log_warn("nacre-ssh sent message %d, which is not for it to send", down.body_case);
        hang_up(server);
    }
}

static void
server_lost(void *context, UNUSED const struct error *error)
{
    hang_up(context);
}

struct ssh_server *
ssh_server_start(struct sandbox *sandbox, const char *caller, int *socket, struct error *error)
{
    static const struct peer_type program = {
        .incoming = &link__down__descriptor,
        .max_size = MAX_MESSAGE,
        .received = server_spoke,
        .lost = server_lost,
    };
    int channels[2];

    if (n_servers >= MAX_SERVERS) {
        error_set(error, ERROR_RESOURCE_EXHAUSTED,
                  "the gateway has %d SSH connections, which is the limit", MAX_SERVERS);
        return NULL;
    }

    struct child *process = child_start("nacre-ssh", channels, COUNT(channels), error);
    if (process == NULL)
        return NULL;

    struct ssh_server *server = xmalloc(sizeof(*server));
    *server = (struct ssh_server){ .sandbox = sandbox, .caller = caller, .process = process };
    TAILQ_INIT(&server->streams);
    server->peer = peer_open(channels[0], &program, server);
    *socket = channels[1];
    n_servers++;
    return server;
}

void
ssh_server_free(struct ssh_server *server)
{
    if (server == NULL)
        return;

    hang_up(server);
    n_servers--;
    free(server);
}
