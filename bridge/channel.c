/* A channel joins a descriptor on this side to one on the other. A pipe's goes only one way. */
#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "bridge/private.h"

#define CREDIT_STEP (CHANNEL_WINDOW / 4)

struct channel {
    struct endpoint end;
    uint64_t id;
    uint64_t stream;
    bool is_socket;
    bool is_foreign;

    bool reads;
    bool is_refused; /* nobody is left to take what is read */
    size_t credit;

    bool writes;
    bool ending; /* once `pending` is written */
    struct buffer pending;
    size_t uncredited; /* written, but the other side has not been told */

    struct held_frame *held;
    size_t owed; /* bytes that must pass before it */

    bool is_touched;
    bool is_sending;
    TAILQ_ENTRY(channel) all, touched, sending;
};

static void
tell(const struct channel *channel, enum record_type type)
{
    session_send(channel->end.bridge, type, channel->id, (struct slice){ 0 });
}

static void
pay(struct channel *channel, size_t size)
{
    channel->owed -= MIN(channel->owed, size);
    if (channel->owed == 0 && channel->held != NULL)
        frames_let_go(channel->end.bridge, take_pointer(&channel->held));
}

static void
set_sending(struct channel *channel, bool sending)
{
    struct bridge *bridge = channel->end.bridge;

    if (sending && !channel->is_sending)
        TAILQ_INSERT_TAIL(&bridge->sending, channel, sending);
    else if (!sending && channel->is_sending)
        TAILQ_REMOVE(&bridge->sending, channel, sending);
    channel->is_sending = sending;
}

void
channel_touch(struct channel *channel)
{
    if (!channel->is_touched)
        TAILQ_INSERT_TAIL(&channel->end.bridge->touched, channel, touched);
    channel->is_touched = true;
}

static void
free_pending(struct channel *channel)
{
    if (channel->is_socket)
        channel->end.bridge->socket_memory -= channel->pending.capacity;
    buffer_free(&channel->pending);
}

static void
destroy(struct channel *channel)
{
    struct bridge *bridge = channel->end.bridge;

    pay(channel, SIZE_MAX);
    set_sending(channel, false);
    if (channel->is_touched)
        TAILQ_REMOVE(&bridge->touched, channel, touched);
    TAILQ_REMOVE(&bridge->all, channel, all);
    table_remove(&bridge->channels, table_key(channel->id).text);
    bridge->n_foreign -= channel->is_foreign;

    hub_unwatch(&channel->end);
    close(channel->end.fd);
    free_pending(channel);
    free(channel);
}

/* So that what came over TCP is not taken for the whole. */
static void
reset(struct channel *channel)
{
    const struct linger at_once = { .l_onoff = 1 };

    (void)setsockopt(channel->end.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
    destroy(channel);
}

/* Takes the descriptor, whose kind is what it is to us. */
static struct channel *
add(struct bridge *bridge, uint64_t id, uint64_t stream, enum channel_kind kind, int fd)
{
    cleanup_free struct channel *channel = xmalloc(sizeof(*channel));
    struct error ignored;

    *channel = (struct channel){
        .id = id,
        .stream = stream,
        .is_socket = kind == CHANNEL_SOCKET,
        .reads = kind != CHANNEL_WRITE_END,
        .writes = kind != CHANNEL_READ_END,
        .credit = CHANNEL_WINDOW,
    };
    if (hub_watch(bridge, &channel->end, fd, &ignored) < 0) {
        close(fd);
        return NULL;
    }

    channel->end.channel = channel;
    table_put(&bridge->channels, table_key(id).text, channel);
    if (channel->is_socket)
        TAILQ_INSERT_TAIL(&bridge->all, channel, all);
    else
        TAILQ_INSERT_HEAD(&bridge->all, channel, all);
    return take_pointer(&channel);
}

enum channel_kind
channel_kind_of(int fd)
{
    struct stat status;

    if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
        return CHANNEL_SOCKET;
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? CHANNEL_READ_END : CHANNEL_WRITE_END;
}

void
channel_adopt(struct bridge *bridge, uint64_t id, uint64_t stream, enum channel_kind kind, int fd)
{
    if (add(bridge, id, stream, kind, fd) == NULL)
        session_send(bridge, RECORD_RESET, id, (struct slice){ 0 });
}

/* A command opens its pipes by name, whoever made them. */
static int
make_pair(enum channel_kind kind, int ends[2])
{
    if (kind == CHANNEL_SOCKET)
        return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    (void)fchmod(ends[0], 0666);
    return 0;
}

int
channel_open(struct bridge *bridge, uint64_t id, uint64_t stream, enum channel_kind kind)
{
    static const enum channel_kind opposite[] = {
        [CHANNEL_READ_END] = CHANNEL_WRITE_END,
        [CHANNEL_WRITE_END] = CHANNEL_READ_END,
        [CHANNEL_SOCKET] = CHANNEL_SOCKET,
    };
    bool has_room = bridge->n_foreign + bridge->link.backlog_fds < MAX_FOREIGN_CHANNELS;
    bool is_free = id % 2 != bridge->next_channel % 2 &&
                   table_get(&bridge->channels, table_key(id).text) == NULL;
    int ends[2];

    if (has_room && is_free && make_pair(kind, ends) == 0) {
        cleanup_fd int theirs = ends[kind == CHANNEL_WRITE_END];
        struct channel *channel =
            add(bridge, id, stream, opposite[kind], ends[kind != CHANNEL_WRITE_END]);

        if (channel != NULL) {
            channel->is_foreign = true;
            bridge->n_foreign++;
            return take_fd(&theirs);
        }
    }

    session_send(bridge, RECORD_RESET, id, (struct slice){ 0 });
    return -1;
}

/* Credit cannot be taken back, so the socket that goes over the budget is cut. */
static void
charge(struct channel *channel, size_t growth)
{
    struct bridge *bridge = channel->end.bridge;

    bridge->socket_memory += growth;
    if (growth > 0 && bridge->socket_memory > MAX_SOCKET_MEMORY && bridge->connect == NULL) {
        tell(channel, RECORD_RESET);
        reset(channel);
    }
}

static int
hear_data(struct channel *channel, struct slice data, struct error *error)
{
    size_t capacity = channel->pending.capacity;

    if (!channel->writes || channel->ending)
        return 0;
    if (!buffer_append_capped(&channel->pending, data.data, data.size,
                              CHANNEL_WINDOW - channel->uncredited))
        return error_set(error, ERROR_DATA_LOSS, "data came without credit");

    if (channel->is_socket)
        charge(channel, channel->pending.capacity - capacity);
    return 0;
}

static int
hear_credit(struct channel *channel, struct slice payload, struct error *error)
{
    uint32_t amount;

    if (payload.size != sizeof(amount))
        return error_set(error, ERROR_DATA_LOSS, "credit came without an amount");

    memcpy(&amount, payload.data, sizeof(amount));
    channel->credit = MIN(channel->credit + be32toh(amount), CHANNEL_WINDOW);
    return 0;
}

int
channel_hear(struct bridge *bridge, const struct record *record, struct error *error)
{
    /* A record may cross the end of its channel. */
    struct channel *channel = table_get(&bridge->channels, table_key(record->channel).text);
    if (channel == NULL)
        return 0;

    channel_touch(channel);
    switch (record->type) {
    case RECORD_DATA:
        return hear_data(channel, record->payload, error);
    case RECORD_CREDIT:
        return hear_credit(channel, record->payload, error);
    case RECORD_END:
        channel->ending = true;
        return 0;
    case RECORD_REFUSE:
        channel->is_refused = true;
        channel->credit = CHANNEL_WINDOW;
        return 0;
    case RECORD_RESET:
        /* A server may say why before it hangs up. */
        if (channel->pending.size > 0)
            (void)buffer_write(&channel->pending, channel->end.fd);
        reset(channel);
        return 0;
    default:
        return 0;
    }
}

static void
give_credit(struct channel *channel, size_t size)
{
    channel->uncredited += size;
    if (channel->uncredited < CREDIT_STEP)
        return;

    uint32_t amount = htobe32((uint32_t)channel->uncredited);
    session_send(channel->end.bridge, RECORD_CREDIT, channel->id,
                 (struct slice){ (const uint8_t *)&amount, sizeof(amount) });
    channel->uncredited = 0;
}

static void
write_pending(struct channel *channel)
{
    bool reader_has_gone = channel->end.hung_up;

    while (channel->pending.size > 0 && channel->end.writable && !reader_has_gone) {
        ssize_t written = buffer_write(&channel->pending, channel->end.fd);

        if (written < 0) {
            channel->end.writable = false;
            reader_has_gone = errno != EAGAIN;
        } else {
            give_credit(channel, (size_t)written);
            pay(channel, (size_t)written);
        }
    }
    if (channel->pending.size > 0 && !reader_has_gone)
        return;

    free_pending(channel);
    channel->writes = !reader_has_gone && !channel->ending;
    if (reader_has_gone)
        tell(channel, RECORD_REFUSE);
    else if (channel->ending && channel->is_socket)
        (void)shutdown(channel->end.fd, SHUT_WR);
}

static void
attend(struct channel *channel)
{
    if (channel->writes)
        write_pending(channel);

    if (channel->writes || (channel->reads && !channel->is_refused))
        set_sending(channel, channel->reads && channel->end.readable && channel->credit > 0);
    else
        destroy(channel);
}

/* Returns false if the connection is broken. As in TCP, bytes for a reader that has gone do that.
 */
static bool
send_some(struct channel *channel)
{
    struct bridge *bridge = channel->end.bridge;
    uint8_t *room = record_reserve(&bridge->output);
    ssize_t got = read(channel->end.fd, room, MIN(channel->credit, RECORD_MAX_PAYLOAD));

    if (got < 0 ? errno != EAGAIN : got > 0 && channel->is_refused) {
        tell(channel, RECORD_RESET);
        return false;
    }

    if (got > 0) {
        record_commit(&bridge->output, &bridge->session,
                      &(struct record){ RECORD_DATA, channel->id, { room, (size_t)got } });
        channel->credit -= (size_t)got;
        pay(channel, (size_t)got);
    } else if (got == 0) {
        tell(channel, RECORD_END);
        channel->reads = false;
    } else {
        /* If anything is owed, someone else has read it. */
        channel->end.readable = false;
        pay(channel, SIZE_MAX);
    }
    return true;
}

void
channels_work(struct bridge *bridge)
{
    struct channel *channel;

    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not follow TAILQ_REMOVE. */
    while ((channel = TAILQ_FIRST(&bridge->touched)) != NULL) {
        TAILQ_REMOVE(&bridge->touched, channel, touched);
        channel->is_touched = false;
        attend(channel);
    }

    while (bridge->output.size < CONGESTED_OUTPUT &&
           (channel = TAILQ_FIRST(&bridge->sending)) != NULL) {
        set_sending(channel, false);
        if (send_some(channel))
            attend(channel);
        else
            reset(channel);
    }
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
}

void
channels_close(struct bridge *bridge)
{
    struct channel *channel, *next;

    TAILQ_FOREACH_SAFE(channel, &bridge->all, all, next)
        reset(channel);
    table_free(&bridge->channels, NULL);
}

size_t
channels_hold(struct bridge *bridge, uint64_t stream, bool to_wire, struct held_frame *frame)
{
    struct channel *channel;
    size_t count = 0;

    TAILQ_FOREACH(channel, &bridge->all, all) {
        int unread = 0;

        if (channel->is_socket)
            break;
        if (channel->stream != stream || channel->held != NULL)
            continue;
        if (to_wire && channel->reads && ioctl(channel->end.fd, FIONREAD, &unread) == 0)
            channel->owed = (size_t)unread;
        else if (!to_wire)
            channel->owed = channel->pending.size;

        if (channel->owed > 0) {
            channel->held = frame;
            channel->end.readable = true;
            channel_touch(channel);
            count++;
        }
    }
    return count;
}
