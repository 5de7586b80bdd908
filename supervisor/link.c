#include "supervisor/link.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/channel.h"
#include "supervisor/attachment.h"
#include "supervisor/command.h"
#include "supervisor/freeze.h"
#include "supervisor/loop.h"
#include "supervisor/network/caller.h"
#include "supervisor/network/inbound.h"
#include "supervisor/network/resolver.h"
#include "supervisor/sandbox.h"

#define IMAGE_POLICY "/etc/openshell/policy.yaml"
#define MAX_IMAGE_POLICY (256 * KIB)
#define MAX_NETWORK_BACKLOG (256 * KIB)
#define MAX_LINK_TARGETS (256 * KIB)
#define ACCEPT_PAUSE_MS 100

static void accept_gateway(struct watch *);
static void resume_accepting(struct timer *);
static void serve(struct watch *);

static struct watch listener = { .ready = accept_gateway };
static struct timer accept_pause = { .due = resume_accepting };
static const char *link_folder;

static struct watch connection = { .fd = -1, .ready = serve };
static struct frame_stream frames;

/* What a later connection has to be told. */
static const struct sandbox *sandbox;
static bool main_has_ended;
static Link__Exit main_exit;

/* Whoever is sending may be using a command that hanging up would free, so `serve` does that. */
static void
break_connection(void)
{
    shutdown(connection.fd, SHUT_RDWR);
}

static void
flush(void)
{
    struct error error;

    if (frame_flush(&frames, &error) < 0)
        break_connection();
    watch_set(&connection, frames.backlog > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void
link_answer(uint64_t stream, Link__Up__BodyCase kind, void *body, struct frame_fds *fds)
{
    Link__Up up = LINK__UP__INIT;
    struct error error;

    if (connection.fd < 0) {
        if (fds != NULL)
            frame_fds_close(fds);
        return;
    }

    /* The bodies are a union of pointers. */
    up.stream = stream;
    up.body_case = kind;
    up.hello = body;

    if (channel_queue(&frames, &up, fds, &error) < 0)
        break_connection();
    flush();
}

static void
send_up(uint64_t stream, Link__Up__BodyCase kind, void *body)
{
    link_answer(stream, kind, body, NULL);
}

bool
link_has_room(void)
{
    return connection.fd >= 0 && frames.backlog < MAX_NETWORK_BACKLOG;
}

void
link_tell(Link__Up__BodyCase kind, void *body, struct frame_fds *fds)
{
    link_answer(0, kind, body, fds);
}

void
link_refuse(uint64_t stream, const struct error *error)
{
    Link__Failure failure = LINK__FAILURE__INIT;
    char message[sizeof(error->message)];

    text_escape(message, sizeof(message), error->message);
    failure.code = error->code;
    failure.message = message;
    send_up(stream, LINK__UP__BODY_FAILURE, &failure);
}

static void
send_exit(uint64_t stream, Link__Exit *exit)
{
    if (stream == 0) {
        main_has_ended = true;
        main_exit = *exit;
    }
    send_up(stream, LINK__UP__BODY_EXIT, exit);
}

static void
send_ready(void)
{
    Link__Ready ready = LINK__READY__INIT;

    ready.landlock_abi = sandbox->landlock_abi;
    ready.user = sandbox->user;
    ready.workdir = sandbox->workdir;
    ready.can_freeze = true;
    ready.frozen = freeze_is_lasting();
    ready.holds_main = command_main_is_held();
    send_up(0, LINK__UP__BODY_READY, &ready);
}

static int
read_image_policy(struct buffer *policy, struct error *error)
{
    struct stat status;

    if (stat(IMAGE_POLICY, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : error_errno(error, IMAGE_POLICY);
    if (!S_ISREG(status.st_mode))
        return error_set(error, ERROR_FAILED_PRECONDITION, IMAGE_POLICY " is not a file");
    return file_read(AT_FDCWD, IMAGE_POLICY, MAX_IMAGE_POLICY, policy, error);
}

static void
greet(void)
{
    Link__Hello hello = LINK__HELLO__INIT;
    cleanup_buffer struct buffer policy = { 0 };
    struct error error;

    hello.version = LINK__VERSION__VERSION_CURRENT;
    hello.configured = sandbox != NULL;
    if (sandbox == NULL && read_image_policy(&policy, &error) < 0)
        hello.image_policy_error = error.message;
    else
        hello.image_policy = (ProtobufCBinaryData){ policy.size, policy.data };
    send_up(0, LINK__UP__BODY_HELLO, &hello);

    if (sandbox != NULL)
        send_ready();
    if (main_has_ended)
        send_up(0, LINK__UP__BODY_EXIT, &main_exit);
}

/* A sandbox that is half confined must not run, so a failure here is the end. */
static void
configure(const Link__Configure *request)
{
    struct error error;

    sandbox = sandbox_configure(request, link_folder, &error);
    if (sandbox == NULL || commands_open(sandbox, send_exit, &error) < 0 ||
        (request->hold_main && command_hold_main(&error) < 0) ||
        (request->main != NULL && command_start_main(request->main, &error) < 0)) {
        link_refuse(0, &error);
        log_fatal("%s", error.message);
    }

    if (request->await_attachment)
        attachments_expect_one();
    send_ready();
}

static void
follow_links(uint64_t stream, const Link__FollowLinks *request)
{
    cleanup_arena struct arena arena = { 0 };
    Link__LinkTargets answer = LINK__LINK_TARGETS__INIT;
    size_t size = 0;

    answer.n_targets = request->n_paths;
    answer.targets = arena_alloc(&arena, answer.n_targets, sizeof(char *));
    for (size_t i = 0; i < request->n_paths; i++) {
        answer.targets[i] =
            size < MAX_LINK_TARGETS ? caller_follow_link(request->paths[i], &arena) : "";
        size += strlen(answer.targets[i]);
    }
    send_up(stream, LINK__UP__BODY_LINK_TARGETS, &answer);
}

/* The stream of the command that a stream controls. */
static uint64_t
controlled_by(uint64_t stream)
{
    return attachment_has_control(stream) ? MAIN_STREAM : stream;
}

static int
execute(uint64_t stream, const Link__Exec *exec, struct frame_fds *pipes, struct error *error)
{
    if (exec->as_main) {
        command_release_main(exec);
        send_up(stream, LINK__UP__BODY_EXIT, &(Link__Exit)LINK__EXIT__INIT);
        return 0;
    }

    if (!exec->attach || !attachments_are_possible())
        return command_start(stream, exec, pipes, error);
    if (attachment_start(stream, exec, pipes, error) < 0)
        return -1;

    if (exec->terminal != NULL)
        command_resize(controlled_by(stream), exec->terminal);
    return 0;
}

static int
dispatch(const Link__Down *down, struct frame_fds *fds, struct error *error)
{
    if ((down->body_case == LINK__DOWN__BODY_CONFIGURE) != (sandbox == NULL))
        return error_set(error, ERROR_FAILED_PRECONDITION, "Configure must come first, and once");
    if (down->stream == MAIN_STREAM && fds->count > 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a command needs a stream of its own");

    switch (down->body_case) {
    case LINK__DOWN__BODY_CONFIGURE:
        configure(down->configure);
        return 0;
    case LINK__DOWN__BODY_EXEC:
        return execute(down->stream, down->exec, fds, error);
    case LINK__DOWN__BODY_FILES:
        return command_start_files(down->stream, down->files, fds, error);
    case LINK__DOWN__BODY_RESIZE:
        command_resize(controlled_by(down->stream), down->resize);
        return 0;
    case LINK__DOWN__BODY_SIGNAL:
        command_signal(controlled_by(down->stream), down->signal->number);
        return 0;
    case LINK__DOWN__BODY_DIAL:
        return inbound_dial(down->stream, down->dial, error);
    case LINK__DOWN__BODY_END_INPUT:
        command_end_input(down->stream);
        return 0;
    case LINK__DOWN__BODY_RELEASE:
        command_release(down->stream);
        attachment_release(down->stream);
        freeze_release(down->stream);
        return 0;
    case LINK__DOWN__BODY_FREEZE:
        freeze_begin(down->stream, down->freeze);
        return 0;
    case LINK__DOWN__BODY_LOOKUP_ANSWER:
        resolver_hear(down->lookup_answer);
        return 0;
    case LINK__DOWN__BODY_FOLLOW_LINKS:
        follow_links(down->stream, down->follow_links);
        return 0;
    default:
        return error_set(error, ERROR_UNIMPLEMENTED,
                         "the sandbox's supervisor is too old for this; stop and start it");
    }
}

static void
obey(const Link__Down *down, struct frame_fds *fds)
{
    struct error error;

    if (dispatch(down, fds, &error) < 0)
        link_refuse(down->stream, &error);
}

static void
hang_up(void)
{
    if (connection.fd < 0)
        return;

    watch_set(&connection, 0);
    connection.fd = -1;
    frame_stream_close(&frames);
    commands_release_all();
    attachments_release_all();
    inbound_cancel_all();
    freeze_release_all();
}

static void
serve(UNUSED struct watch *watch)
{
    struct error error;
    int received;

    flush();
    do {
        cleanup_arena struct arena arena = { 0 };
        cleanup_frame_fds struct frame_fds fds = { 0 };
        void *down = NULL;

        received = channel_receive(&frames, &link__down__descriptor, &arena, &down, &fds, &error);
        if (received > 0 && !freeze_defer(down, &arena, &fds))
            obey(down, &fds);
    } while (received > 0);

    if (received < 0) {
        if (error.code != ERROR_UNAVAILABLE)
            log_warn("dropping the link: %s", error.message);
        hang_up();
    }
}

/* A peer in our pid namespace is a command. One outside it has no pid here. */
static bool
is_from_outside(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == 0;
}

static void
resume_accepting(UNUSED struct timer *timer)
{
    watch_set(&listener, EPOLLIN);
}

static void
accept_gateway(UNUSED struct watch *watch)
{
    cleanup_fd int fd = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    /* Out of descriptors or memory, the listener stays readable: do not spin on it. */
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        watch_set(&listener, 0);
        timer_start(&accept_pause, ACCEPT_PAUSE_MS);
    }
    if (fd < 0 || !is_from_outside(fd))
        return;

    hang_up();
    connection.fd = take_fd(&fd);
    frame_stream_open(&frames, connection.fd, FRAME_MAX_SIZE);
    greet();
}

void
link_listen(int fd, const char *folder)
{
    freeze_open(obey);
    link_folder = folder;
    listener.fd = fd;
    watch_set(&listener, EPOLLIN);
}
