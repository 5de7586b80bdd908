#include "gateway/recovery/succession.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/text.h"
#include "gateway/cluster/replicas.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/lifecycle/mirror.h"
#include "gateway/loop.h"
#include "gateway/rpc/drain.h"
#include "gateway/sandbox/link.h"
#include "gateway/template/spare.h"

/* In one review. Every call waits behind their writes. */
#define MAX_MOVES 250

#define MAX_ADDRESS 512
#define ANSWER_TIMEOUT_MS 2000

/* The answer goes back through a socket, so that the asker can stop waiting for a stopped loop. */
struct question {
    char *sandbox_id;
    int fd;
};

bool
succession_is_possible(const struct sandbox *sandbox)
{
    return sandbox->driver != NULL && sandbox->driver->type->is_remote;
}

static bool
is_idle(const struct sandbox *sandbox)
{
    return lifecycle_is_settled(sandbox) &&
           (sandbox->link == NULL || !link_is_in_use(sandbox->link));
}

/* NULL unless it is for this gateway to move the sandbox now. */
static const char *
next_holder(const struct sandbox *sandbox)
{
    bool is_held = sandbox_is_held(sandbox);

    if (!succession_is_possible(sandbox) ||
        !(is_held ? drain_has_begun() && is_idle(sandbox) : mirror_is_orphaned(sandbox)))
        return NULL;

    const char *heir = replicas_choose_heir(sandbox->id, sandbox->record->driver);
    return heir != NULL && text_equal(heir, store_gateway()) != is_held ? heir : NULL;
}

void
succession_review(void)
{
    size_t moves = 0;

    for (struct sandbox *sandbox = NULL; (sandbox = sandbox_next(sandbox)) != NULL;) {
        if (!sandbox_is_held(sandbox))
            mirror_set_orphaned(sandbox, !replica_is_alive(sandbox->record->holder));

        const char *heir = moves < MAX_MOVES ? next_holder(sandbox) : NULL;
        if (heir != NULL) {
            mirror_assign(sandbox, heir);
            moves++;
        }
    }
}

/* Where the holder is dead, whoever is to follow it is the best guess. */
static const char *
link_address_of(const char *id)
{
    const struct sandbox *sandbox = sandbox_by_id(id);
    const SpareRecord *spare = spare_stored(id);

    if (sandbox != NULL ? sandbox_is_held(sandbox) : spare == NULL)
        return "";

    const char *holder = sandbox != NULL ? sandbox->record->holder : spare->holder;
    const char *driver_name = sandbox != NULL ? sandbox->record->driver : spare->driver;
    if (!replica_is_alive(holder))
        holder = replicas_choose_heir(id, driver_name);
    if (holder == NULL || text_equal(holder, store_gateway()))
        return "";

    const ReplicaRecord *replica = replica_get(holder);
    const ReplicaDriver *driver = replica == NULL ? NULL : replica_driver(replica, driver_name);
    return driver == NULL ? "" : driver->link_address;
}

static void
answer(void *context)
{
    cleanup_free struct question *question = context;
    const char *address = link_address_of(question->sandbox_id);

    (void)send(question->fd, address, strlen(address), MSG_DONTWAIT | MSG_NOSIGNAL);
    close(question->fd);
    free(question->sandbox_id);
}

const char *
succession_route(UNUSED void *context, const char *sandbox_id, struct arena *arena)
{
    char address[MAX_ADDRESS];
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;

    cleanup_fd int fd = ends[0];
    struct question *question = xmalloc(sizeof(*question));
    *question = (struct question){ xstrdup(sandbox_id), ends[1] };
    loop_post(answer, question);

    if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ANSWER_TIMEOUT_MS) <= 0)
        return NULL;

    ssize_t size = read(fd, address, sizeof(address));
    return size <= 0 ? NULL : arena_copy(arena, address, (size_t)size);
}
