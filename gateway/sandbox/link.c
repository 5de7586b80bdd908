#include "gateway/sandbox/link.h"

#include <sys/socket.h>

#include "base/table.h"
#include "gateway/loop.h"
#include "gateway/peer.h"

#define GREETING_TIMEOUT_MS 30000
#define MAX_MESSAGE (512 * KIB)

/* Past this no stream is opened, which keeps room for the messages of those that are open. */
#define MAX_OPENING_BACKLOG (FRAME_MAX_BACKLOG / 2)

/* A supervisor that has left this much unread gets no answer to a look-up. */
#define MAX_LOOKUP_BACKLOG (256 * KIB)

struct link {
    struct peer *peer;
    enum {
        AWAITING_HELLO,
        AWAITING_ORDERS,
        AWAITING_READY,
        READY
    } state;
    struct timer *patience; /* ends a link that has stopped answering */
    bool can_freeze;

    struct table streams;
    uint64_t last_id;
    size_t n_uses;

    const struct link_events *events;
    void *context;
};

static int
greet(struct link *link, const Link__Hello *hello, struct error *error)
{
    if (hello->version != LINK__VERSION__VERSION_CURRENT)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the supervisor speaks version %u of the link and this gateway version "
                         "%d; stop the sandbox and start it again",
                         hello->version, LINK__VERSION__VERSION_CURRENT);

    link->state = hello->configured ? AWAITING_READY : AWAITING_ORDERS;
    return hello->configured ? 0 : link->events->greeted(link->context, hello, error);
}

int
link_configure(struct link *link, Link__Configure *orders, struct error *error)
{
    Link__Down down = LINK__DOWN__INIT;

    link->state = AWAITING_READY;
    down.body_case = LINK__DOWN__BODY_CONFIGURE;
    down.configure = orders;
    return peer_send(link->peer, &down, NULL, error);
}

static int
answer_lookup(struct link *link, const Link__Lookup *lookup, struct error *error)
{
    Link__LookupAnswer answer = LINK__LOOKUP_ANSWER__INIT;
    Link__Down down = LINK__DOWN__INIT;

    if (peer_unsent_bytes(link->peer) > MAX_LOOKUP_BACKLOG)
        return 0;

    answer.id = lookup->id;
    answer.allowed = link->events->allows_lookup(link->context, lookup->name);
    down.body_case = LINK__DOWN__BODY_LOOKUP_ANSWER;
    down.lookup_answer = &answer;
    return peer_send(link->peer, &down, NULL, error);
}

/* On success the link may have been closed by the time this returns. */
static int
hear_sandbox(struct link *link, const Link__Up *up, struct frame_fds *fds, struct error *error)
{
    if (up->body_case == LINK__UP__BODY_FAILURE)
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s", up->failure->message);

    if (up->body_case == LINK__UP__BODY_HELLO && link->state == AWAITING_HELLO)
        return greet(link, up->hello, error);

    if (up->body_case == LINK__UP__BODY_READY && link->state == AWAITING_READY) {
        link->state = READY;
        link->can_freeze = up->ready->can_freeze;
        timer_stop(link->patience);
        link->events->ready(link->context, up->ready);
        return 0;
    }

    if (up->body_case == LINK__UP__BODY_EXIT && link->state == READY) {
        link->events->main_exited(link->context, up->exit->code);
        return 0;
    }

    if (up->body_case == LINK__UP__BODY_OUTBOUND && link->state == READY) {
        link->events->outbound(link->context, up->outbound, fds);
        return 0;
    }

    if (up->body_case == LINK__UP__BODY_LOOKUP && link->state == READY)
        return answer_lookup(link, up->lookup, error);
    return error_set(error, ERROR_INTERNAL, "the supervisor sent message %d out of turn",
                     up->body_case);
}

static void
received(void *context, const void *message, struct frame_fds *fds)
{
    struct link *link = context;
    const Link__Up *up = message;
    struct error error;

    if (up->stream == 0) {
        if (hear_sandbox(link, up, fds, &error) < 0)
            link->events->lost(link->context, &error);
        return;
    }

    /* A message may cross the release of its stream. */
    struct link_stream *stream = table_get(&link->streams, table_key(up->stream).text);
    if (stream != NULL)
        stream->received(stream, up, fds);
}

static void
connection_lost(void *context, const struct error *cause)
{
    struct link *link = context;
    struct error error = *cause;

    error_wrap(&error, "the link to the sandbox broke");
    link->events->lost(link->context, &error);
}

static void
patience_ended(void *context)
{
    struct link *link = context;
    struct error error;

    error_set(&error, ERROR_DEADLINE_EXCEEDED, "the sandbox's supervisor does not answer");
    link->events->lost(link->context, &error);
}

struct link *
link_open(int fd, const struct link_events *events, void *context)
{
    static const struct peer_type supervisor = {
        .incoming = &link__up__descriptor,
        .max_size = MAX_MESSAGE,
        .received = received,
        .lost = connection_lost,
    };
    struct link *link = xmalloc(sizeof(*link));

    *link = (struct link){ .events = events, .context = context };
    link->peer = peer_open(fd, &supervisor, link);
    link->patience = timer_new(patience_ended, link);
    timer_start(link->patience, GREETING_TIMEOUT_MS);
    return link;
}

void
link_set_aside(struct link *link)
{
    timer_stop(link->patience);
}

void
link_hand_over(struct link *link, const struct link_events *events, void *context)
{
    link->events = events;
    link->context = context;
    timer_start(link->patience, GREETING_TIMEOUT_MS);
}

bool
link_can_freeze(const struct link *link)
{
    return link->can_freeze;
}

bool
link_is_in_use(const struct link *link)
{
    return link->n_uses > 0;
}

void
link_close(struct link *link, const struct error *why)
{
    if (link == NULL)
        return;

    peer_close(take_pointer(&link->peer));
    timer_free(link->patience);

    /* One stream's owner may close another stream, so each is looked up afresh. */
    size_t count = link->streams.count;
    cleanup_free void **streams = table_values(&link->streams);
    cleanup_free uint64_t *ids = xcalloc(count, sizeof(*ids));
    for (size_t i = 0; i < count; i++)
        ids[i] = ((struct link_stream *)streams[i])->id;

    for (size_t i = 0; i < count; i++) {
        struct link_stream *stream = table_remove(&link->streams, table_key(ids[i]).text);

        if (stream != NULL) {
            stream->link = NULL;
            stream->lost(stream, why);
        }
    }
    table_free(&link->streams, NULL);
    free(link);
}

static int
check_room(const struct link *link, struct error *error)
{
    if (link->streams.count >= LINK_MAX_STREAMS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the sandbox has %d commands running, which is the limit",
                         LINK_MAX_STREAMS);
    if (peer_unsent_bytes(link->peer) > MAX_OPENING_BACKLOG)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "over %zu MiB of commands are waiting for the sandbox; try again",
                         MAX_OPENING_BACKLOG / MIB);
    return 0;
}

static bool
is_use(const Link__Down *first)
{
    if (first->body_case == LINK__DOWN__BODY_FILES)
        return !first->files->while_frozen;
    return first->body_case == LINK__DOWN__BODY_EXEC || first->body_case == LINK__DOWN__BODY_DIAL;
}

static void
end_use(struct link *link, const struct link_stream *stream)
{
    if (stream->is_use && --link->n_uses == 0)
        link->events->in_use(link->context, false);
}

int
link_open_stream(struct link *link, struct link_stream *stream, Link__Down *first,
                 struct frame_fds *fds, struct error *error)
{
    if (check_room(link, error) < 0) {
        if (fds != NULL)
            frame_fds_close(fds);
        return -1;
    }

    stream->is_use = is_use(first);
    if (stream->is_use && link->n_uses++ == 0)
        link->events->in_use(link->context, true);

    first->stream = ++link->last_id;
    if (peer_send(link->peer, first, fds, error) < 0) {
        end_use(link, stream);
        return error_wrap(error, "cannot reach the sandbox's supervisor");
    }

    stream->link = link;
    stream->id = first->stream;
    table_put(&link->streams, table_key(stream->id).text, stream);
    return 0;
}

void
link_send(struct link_stream *stream, Link__Down *message)
{
    struct link *link = stream->link;
    struct error ignored;

    message->stream = stream->id;
    if (link != NULL && link->peer != NULL && peer_send(link->peer, message, NULL, &ignored) < 0)
        timer_start(link->patience, 0);
}

void
link_close_stream(struct link_stream *stream)
{
    Link__Release release = LINK__RELEASE__INIT;
    Link__Down down = LINK__DOWN__INIT;

    if (stream->link == NULL)
        return;

    down.body_case = LINK__DOWN__BODY_RELEASE;
    down.release = &release;
    link_send(stream, &down);

    table_remove(&stream->link->streams, table_key(stream->id).text);
    end_use(take_pointer(&stream->link), stream);
}

void
link_read_failure(const Link__Failure *failure, struct error *error)
{
    bool known = failure->code > ERROR_NONE && failure->code < ERROR_UNAUTHENTICATED;

    error_set(error, known ? (enum error_code)failure->code : ERROR_UNKNOWN, "%s",
              failure->message);
}

int
link_check_dialled(const Link__Up *up, const struct frame_fds *fds, struct error *error)
{
    int type = 0;

    if (up->body_case == LINK__UP__BODY_FAILURE) {
        link_read_failure(up->failure, error);
        return -1;
    }
    if (up->body_case != LINK__UP__BODY_DIALLED || fds->count != 1 ||
        getsockopt(fds->fd[0], SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) < 0 ||
        type != SOCK_STREAM)
        return error_set(error, ERROR_UNAVAILABLE, "no socket came from the sandbox");
    return 0;
}
