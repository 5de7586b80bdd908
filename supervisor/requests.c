#include "supervisor/requests.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "supervisor/attachment.h"
#include "supervisor/command.h"
#include "supervisor/freeze.h"
#include "supervisor/link.h"
#include "supervisor/network/caller.h"
#include "supervisor/network/inbound.h"
#include "supervisor/network/resolver.h"
#include "supervisor/sandbox.h"

#define IMAGE_POLICY "/etc/openshell/policy.yaml"
#define MAX_IMAGE_POLICY (256 * KIB)
#define MAX_LINK_TARGETS (256 * KIB)

static const char *link_folder;

/* What a later connection has to be told. */
static const struct sandbox *sandbox;
static bool main_has_ended;
static Link__Exit main_exit;

static void
send_up(uint64_t stream, Link__Up__BodyCase kind, void *body)
{
    link_answer(stream, kind, body, NULL);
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
hear(const Link__Down *down, struct arena *arena, struct frame_fds *fds)
{
    if (!freeze_defer(down, arena, fds))
        obey(down, fds);
}

static void
release_all(void)
{
    commands_release_all();
    attachments_release_all();
    inbound_cancel_all();
    freeze_release_all();
}

void
requests_serve(int listener, const char *folder)
{
    static const struct link_handler handler = {
        .connected = greet,
        .received = hear,
        .lost = release_all,
    };

    link_folder = folder;
    freeze_open(obey);
    link_listen(listener, &handler);
}
