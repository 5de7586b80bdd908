#include "supervisor/attachment.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/ttydefaults.h>

#include "supervisor/command.h"
#include "supervisor/drain.h"
#include "supervisor/launch.h"
#include "supervisor/loop.h"

#define MAX_ATTACHMENTS 16
#define HISTORY_SIZE MIB
#define RELAY_SIZE (16 * KIB)
#define FAREWELL_MS 30000

enum {
    OUTPUTS = 2 /* stdout and stderr */
};

/* Positions count from the first byte that the process wrote. */
struct output {
    struct watch pipe;
    struct buffer history;
    uint64_t end;
};

struct reader {
    struct watch pipe;
    uint64_t position;
};

struct attachment {
    TAILQ_ENTRY(attachment) entry;
    uint64_t stream;
    struct reader readers[OUTPUTS];
    struct watch keys;
    bool has_terminal;
    bool may_be_detaching; /* the last key was Ctrl-P, and is held back */
    bool ended;
};

static void ready(struct watch *);
static void report_main_exit(struct timer *);

static void (*report_exit)(uint64_t stream, Link__Exit *);
static struct output outputs[OUTPUTS];
static struct watch input = { .fd = -1, .ready = ready };
static struct buffer typed;

static enum {
    ABSENT,
    RUNNING,
    ENDED,
    SEEN_TO_END
} state;
static Link__Exit main_exit;
static struct timer farewell = { .due = report_main_exit };

static TAILQ_HEAD(, attachment) attachments = TAILQ_HEAD_INITIALIZER(attachments);
static size_t n_attachments;
static struct attachment *in_control;
static bool one_is_expected;

static void
end(struct attachment *attachment, Link__Exit *exit)
{
    for (size_t i = 0; i < OUTPUTS; i++)
        watch_close(&attachment->readers[i].pipe);
    watch_close(&attachment->keys);
    if (in_control == attachment)
        in_control = NULL;

    attachment->ended = true;
    if (exit != NULL)
        report_exit(attachment->stream, exit);
}

/* Returns false at Ctrl-P Ctrl-Q. */
static bool
type(struct attachment *attachment, const char *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (attachment->may_be_detaching && keys[i] == CTRL('Q'))
            return false;
        if (attachment->may_be_detaching && attachment == in_control)
            buffer_append(&typed, &(char){ CTRL('P') }, 1);

        attachment->may_be_detaching = attachment->has_terminal && keys[i] == CTRL('P');
        if (!attachment->may_be_detaching && attachment == in_control)
            buffer_append(&typed, &keys[i], 1);
    }
    return true;
}

static bool
takes_keys(const struct attachment *attachment)
{
    return attachment->keys.fd >= 0 && (attachment != in_control || typed.size == 0);
}

static void
read_keys(struct attachment *attachment)
{
    char keys[RELAY_SIZE];
    ssize_t got = read(attachment->keys.fd, keys, sizeof(keys));

    if (got > 0 && !type(attachment, keys, (size_t)got))
        end(attachment, &(Link__Exit)LINK__EXIT__INIT);

    if (got == 0) {
        watch_close(&attachment->keys);
        if (in_control == attachment)
            in_control = NULL;
    }
}

/* Returns how many bytes the reader has yet to get. */
static size_t
show(const struct output *output, struct reader *reader)
{
    size_t owed = reader->pipe.fd < 0 ? 0 : (size_t)(output->end - reader->position);

    if (owed == 0)
        return 0;

    ssize_t written =
        write(reader->pipe.fd, output->history.data + output->history.size - owed, owed);
    if (written < 0 && errno != EAGAIN) {
        watch_close(&reader->pipe);
        return 0;
    }

    reader->position += (size_t)MAX(written, 0);
    return (size_t)(output->end - reader->position);
}

static void
record(struct output *output, size_t most)
{
    ssize_t got = read(output->pipe.fd, buffer_reserve(&output->history, most), most);

    if (got == 0)
        watch_close(&output->pipe);
    if (got > 0) {
        buffer_commit(&output->history, (size_t)got);
        output->end += (size_t)got;
    }
}

static void
relay_output(size_t index)
{
    struct output *output = &outputs[index];
    struct attachment *attachment;
    size_t most_owed = 0;

    if (output->pipe.events != 0)
        record(output, RELAY_SIZE);

    TAILQ_FOREACH(attachment, &attachments, entry) {
        struct reader *reader = &attachment->readers[index];
        size_t owed = show(output, reader);

        watch_set(&reader->pipe, owed > 0 ? EPOLLOUT : 0);
        most_owed = MAX(most_owed, owed);
    }

    size_t kept = MAX(most_owed, HISTORY_SIZE);
    buffer_consume(&output->history, output->history.size - MIN(output->history.size, kept));
    watch_set(&output->pipe, output->pipe.fd >= 0 && most_owed < HISTORY_SIZE ? EPOLLIN : 0);
}

static void
relay_input(void)
{
    struct attachment *attachment;

    TAILQ_FOREACH(attachment, &attachments, entry) {
        if (takes_keys(attachment))
            read_keys(attachment);
    }

    if (typed.size > 0 && buffer_write(&typed, input.fd) < 0 && errno != EAGAIN)
        buffer_consume(&typed, typed.size);

    watch_set(&input, typed.size > 0 ? EPOLLOUT : 0);
    TAILQ_FOREACH(attachment, &attachments, entry)
        watch_set(&attachment->keys, takes_keys(attachment) ? EPOLLIN : 0);
}

/* There are few descriptors and none blocks, so whichever is ready, all get a turn. */
static void
relay(void)
{
    struct attachment *attachment;

    relay_input();
    for (size_t i = 0; i < OUTPUTS; i++)
        relay_output(i);

    TAILQ_FOREACH(attachment, &attachments, entry) {
        bool is_owed =
            (attachment->readers[0].pipe.events | attachment->readers[1].pipe.events) != 0;

        if (state != RUNNING && !attachment->ended && !is_owed) {
            state = SEEN_TO_END;
            end(attachment, &main_exit);
        }
    }

    if (farewell.running && n_attachments == 0 && !one_is_expected)
        report_main_exit(&farewell);
}

static void
ready(UNUSED struct watch *watch)
{
    relay();
}

static void
report_main_exit(struct timer *timer)
{
    timer_stop(timer);
    report_exit(MAIN_STREAM, &main_exit);
}

/* Takes the descriptor. The two ends of a pipe do not share their flags. */
static struct watch
watch_pipe(int *fd)
{
    (void)fcntl(*fd, F_SETFL, O_NONBLOCK);
    return (struct watch){ .fd = take_fd(fd), .ready = ready };
}

int
attachments_open(struct frame_fds *pipes, void (*exited)(uint64_t, Link__Exit *),
                 struct error *error)
{
    struct watch *const ours[] = { &input, &outputs[0].pipe, &outputs[1].pipe };

    for (size_t fd = 0; fd < COUNT(ours); fd++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(error, "cannot make a pipe for the main process");
        *ours[fd] = watch_pipe(&ends[fd == STDIN_FILENO ? 1 : 0]);
        pipes->fd[pipes->count++] = ends[fd == STDIN_FILENO ? 0 : 1];
    }

    report_exit = exited;
    state = RUNNING;
    relay();
    return 0;
}

void
attachments_expect_one(void)
{
    one_is_expected = true;
}

void
attachments_hear_exit(const Link__Exit *exit)
{
    for (struct output *output = outputs; output < outputs + OUTPUTS; output++) {
        int waiting = 0;

        if (ioctl(output->pipe.fd, FIONREAD, &waiting) == 0 && waiting > 0)
            record(output, (size_t)waiting);
        watch_set(&output->pipe, 0);
        drain(take_fd(&output->pipe.fd));
    }

    state = ENDED;
    main_exit = *exit;
    timer_start(&farewell, FAREWELL_MS);
    relay();
}

bool
attachments_are_possible(void)
{
    return state == RUNNING || state == ENDED;
}

int
attachment_start(uint64_t stream, const Link__Exec *exec, struct frame_fds *pipes,
                 struct error *error)
{
    if (pipes->count != 3)
        return error_set(error, ERROR_INVALID_ARGUMENT, "Exec needs three pipes");
    if (n_attachments >= MAX_ATTACHMENTS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "%d clients are attached to the main process, which is the limit",
                         MAX_ATTACHMENTS);

    struct attachment *attachment = xmalloc(sizeof(*attachment));
    *attachment = (struct attachment){
        .stream = stream,
        .keys = watch_pipe(&pipes->fd[STDIN_FILENO]),
        .has_terminal = exec->terminal != NULL,
    };
    for (size_t i = 0; i < OUTPUTS; i++) {
        attachment->readers[i].pipe = watch_pipe(&pipes->fd[STDOUT_FILENO + i]);
        attachment->readers[i].position = outputs[i].end - outputs[i].history.size;
    }
    TAILQ_INSERT_TAIL(&attachments, attachment, entry);
    n_attachments++;
    one_is_expected = false;

    if (!exec->attach_read_only && in_control != NULL)
        launch_tell(attachment->readers[1].pipe.fd, "another client is typing; you can only watch");
    else if (!exec->attach_read_only)
        in_control = attachment;

    relay();
    return 0;
}

bool
attachment_has_control(uint64_t stream)
{
    return in_control != NULL && in_control->stream == stream;
}

static void
release(struct attachment *attachment)
{
    end(attachment, NULL);
    TAILQ_REMOVE(&attachments, attachment, entry);
    n_attachments--;
    free(attachment);
    relay();
}

void
attachment_release(uint64_t stream)
{
    struct attachment *attachment;

    TAILQ_FOREACH(attachment, &attachments, entry) {
        if (attachment->stream == stream) {
            release(attachment);
            return;
        }
    }
}

void
attachments_release_all(void)
{
    struct attachment *attachment, *next;

    TAILQ_FOREACH_SAFE(attachment, &attachments, entry, next)
        release(attachment);
}
