/* The loop that waits for bridges' descriptors and gives each bridge its turn. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "bridge/private.h"

#define MAX_EVENTS 256

struct hub {
    int epoll;
    TAILQ_HEAD(, bridge) queue;
    size_t n_queued;
    pthread_mutex_t at_work; /* held through each turn */

    /* Only epoll would point to an idle one, which a leak checker cannot see. */
    LIST_HEAD(, bridge) known;
};

/* The gateway's. */
static struct hub shared = { .epoll = -1,
                             .queue = TAILQ_HEAD_INITIALIZER(shared.queue),
                             .at_work = PTHREAD_MUTEX_INITIALIZER };

int
hub_watch(struct bridge *bridge, struct endpoint *endpoint, int fd, struct error *error)
{
    struct epoll_event event = { EPOLLIN | EPOLLOUT | EPOLLET, { .ptr = endpoint } };

    *endpoint = (struct endpoint){ .bridge = bridge, .fd = fd, .writable = true };
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        epoll_ctl(bridge->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        return error_errno(error, "cannot watch a descriptor");
    return 0;
}

/* Closing is not enough while another process has a copy. */
void
hub_unwatch(struct endpoint *endpoint)
{
    if (endpoint->fd >= 0)
        (void)epoll_ctl(endpoint->bridge->epoll, EPOLL_CTL_DEL, endpoint->fd, NULL);
}

static void
enqueue(struct hub *hub, struct bridge *bridge)
{
    if (bridge->is_queued)
        return;
    if (!bridge->is_known)
        LIST_INSERT_HEAD(&hub->known, bridge, known);

    bridge->is_known = true;
    bridge->is_queued = true;
    TAILQ_INSERT_TAIL(&hub->queue, bridge, entry);
    hub->n_queued++;
}

void
hub_note_event(struct endpoint *endpoint, uint32_t events)
{
    /* TLS may need to write in order to read, and the reverse. */
    bool is_wrapped = endpoint == &endpoint->bridge->wire_end && endpoint->bridge->wire.read;
    bool broke = (events & (EPOLLHUP | EPOLLERR)) != 0;

    endpoint->hung_up = broke;
    endpoint->readable |= broke || is_wrapped || (events & EPOLLIN);
    endpoint->writable |= broke || is_wrapped || (events & EPOLLOUT);
    if (endpoint->channel != NULL)
        channel_touch(endpoint->channel);
}

/* Returns -1 if a bridge has ended. */
static int
turn(struct hub *hub, struct error *error)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(hub->epoll, events, MAX_EVENTS, hub->n_queued > 0 ? 0 : -1);
    int result = 0;

    pthread_mutex_lock(&hub->at_work);
    for (int i = 0; i < count; i++) {
        struct endpoint *endpoint = events[i].data.ptr;

        hub_note_event(endpoint, events[i].events);
        enqueue(hub, endpoint->bridge);
    }

    for (size_t left = hub->n_queued; left > 0; left--) {
        struct bridge *bridge = TAILQ_FIRST(&hub->queue);

        TAILQ_REMOVE(&hub->queue, bridge, entry);
        hub->n_queued--;
        bridge->is_queued = false;

        int stepped = session_step(bridge, error);
        if (stepped > 0)
            enqueue(hub, bridge);
        if (stepped < 0) {
            LIST_REMOVE(bridge, known);
            session_free(bridge);
            result = -1;
        }
    }
    pthread_mutex_unlock(&hub->at_work);
    return result;
}

/* From then on the bridge is the hub's: a new wire is writable, which gives it its first turn. */
static int
hand_over(struct bridge *bridge, struct error *error)
{
    if (hub_watch(bridge, &bridge->wire_end, bridge->wire.fd, error) == 0)
        return 0;

    session_free(bridge);
    return -1;
}

static void *
serve_all(void *hub)
{
    struct error error;
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;;) {
        if (turn(hub, &error) < 0)
            log_debug("a bridge has ended: %s", error.message);
    }
    return NULL;
}

/* OpenSSL frees its state at exit, after this, and a wire must not be using it then. */
static void
halt(void)
{
    pthread_mutex_lock(&shared.at_work);
}

/* Starts the thread on first use. Returns its epoll, or -1. */
static int
shared_hub(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;

    pthread_mutex_lock(&lock);
    if (shared.epoll < 0 && (shared.epoll = epoll_create1(EPOLL_CLOEXEC)) >= 0) {
        if (pthread_create(&thread, NULL, serve_all, &shared) == 0) {
            pthread_detach(thread);
            (void)atexit(halt);
        } else {
            close_fd(&shared.epoll);
        }
    }

    int epoll = shared.epoll;
    pthread_mutex_unlock(&lock);
    return epoll;
}

int
bridge_attach(const struct bridge_wire *wire, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
        error_errno(error, "cannot make a socket for the link");
        session_free(session_new(-1, wire, -1));
        return -1;
    }

    cleanup_fd int link = ends[0];
    return hand_over(session_new(shared_hub(), wire, ends[1]), error) < 0 ? -1 : take_fd(&link);
}

int
bridge_serve(const struct bridge_wire *wire, bridge_connect *connect, void *context,
             struct error *error)
{
    cleanup_fd int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct hub hub = { .epoll = epoll,
                       .queue = TAILQ_HEAD_INITIALIZER(hub.queue),
                       .at_work = PTHREAD_MUTEX_INITIALIZER };
    struct bridge *bridge = session_new(epoll, wire, -1);

    (void)signal(SIGPIPE, SIG_IGN);
    bridge->connect = connect;
    bridge->context = context;
    if (hand_over(bridge, error) < 0)
        return -1;

    while (turn(&hub, error) == 0)
        continue;
    return -1;
}
