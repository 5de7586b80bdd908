#include "supervisor/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "supervisor/drain.h"
#include "supervisor/loop.h"

#define RELAY_SIZE (16 * KIB)
#define DEFAULT_COLUMNS 80
#define DEFAULT_ROWS 24

/* More than the kernel holds for a terminal. Anything beyond it was written after the exit. */
#define MAX_FINAL_OUTPUT (128 * KIB)

#define MAX_END_MARKS 8
#define END_PAUSE_MIN_MS 2
#define END_PAUSE_MAX_MS 500

struct terminal {
    struct watch master;
    struct watch input;
    struct watch output;
    int device;

    struct buffer typed;
    struct buffer shown;

    struct timer end_of_input;
    unsigned end_marks;
    unsigned end_pause_ms;

    /* Set once the command has ended. */
    void (*flushed)(void *);
    void *context;
    size_t final_output;
};

/*
 * A terminal has no end of input, only a key that says so to one read. It is lost if a line editor
 * changes the mode before reading it, and nothing tells us when a program is waiting. So we press
 * it as a person would: when all else has been read, and again if the program carries on.
 */
static void
press_end_of_input(struct timer *timer)
{
    struct terminal *terminal = CONTAINER_OF(timer, struct terminal, end_of_input);
    struct pollfd unread = { .fd = terminal->device, .events = POLLIN };
    struct termios mode;

    if (poll(&unread, 1, 0) == 0 && tcgetattr(terminal->device, &mode) == 0 &&
        write(terminal->master.fd, &mode.c_cc[VEOF], 1) == 1)
        terminal->end_marks++;

    terminal->end_pause_ms = MIN(2 * terminal->end_pause_ms, END_PAUSE_MAX_MS);
    if (terminal->end_marks < MAX_END_MARKS)
        timer_start(timer, terminal->end_pause_ms);
}

static void
relay_input(struct terminal *terminal)
{
    if (terminal->typed.size == 0 && terminal->input.fd >= 0 &&
        buffer_read(&terminal->typed, terminal->input.fd, RELAY_SIZE) == 0) {
        watch_close(&terminal->input);
        timer_start(&terminal->end_of_input, 0);
    }

    if (terminal->typed.size > 0 && buffer_write(&terminal->typed, terminal->master.fd) < 0 &&
        errno != EAGAIN)
        buffer_consume(&terminal->typed, terminal->typed.size);
}

/* Returns false if the terminal had nothing to show. */
static bool
relay_output(struct terminal *terminal)
{
    struct buffer *shown = &terminal->shown;

    if (shown->size == 0) {
        if (terminal->final_output > MAX_FINAL_OUTPUT ||
            buffer_read(shown, terminal->master.fd, RELAY_SIZE) <= 0)
            return false;
        if (terminal->flushed != NULL)
            terminal->final_output += shown->size;
    }

    if (buffer_write(shown, terminal->output.fd) < 0 && errno != EAGAIN)
        buffer_consume(shown, shown->size);
    return true;
}

static void
wait_for_room_or_data(struct terminal *terminal)
{
    bool is_typing = terminal->typed.size > 0;
    bool is_showing = terminal->shown.size > 0;

    watch_set(&terminal->input, terminal->input.fd >= 0 && !is_typing ? EPOLLIN : 0);
    watch_set(&terminal->master, (is_typing ? EPOLLOUT : 0) | (is_showing ? 0 : EPOLLIN));
    watch_set(&terminal->output, is_showing ? EPOLLOUT : 0);
}

static void
relay(struct terminal *terminal)
{
    relay_input(terminal);

    bool more = relay_output(terminal);
    while (more && terminal->flushed != NULL && terminal->shown.size == 0)
        more = relay_output(terminal);

    if (!more && terminal->flushed != NULL)
        terminal->flushed(terminal->context);
    else
        wait_for_room_or_data(terminal);
}

static void
master_ready(struct watch *watch)
{
    relay(CONTAINER_OF(watch, struct terminal, master));
}

static void
input_ready(struct watch *watch)
{
    relay(CONTAINER_OF(watch, struct terminal, input));
}

static void
output_ready(struct watch *watch)
{
    relay(CONTAINER_OF(watch, struct terminal, output));
}

static int
open_pair(struct terminal *terminal)
{
    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    struct termios mode;

    terminal->master.fd = master;
    if (master < 0 || unlockpt(master) < 0)
        return -1;

    terminal->device = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal->device < 0 || tcgetattr(terminal->device, &mode) < 0)
        return -1;

    mode.c_iflag |= IUTF8;
    return tcsetattr(terminal->device, TCSANOW, &mode);
}

struct terminal *
terminal_open(const Link__Resize *size, int input, int output, struct error *error)
{
    struct terminal *terminal = xmalloc(sizeof(*terminal));

    *terminal = (struct terminal){
        .master = { .fd = -1, .ready = master_ready },
        .input = { .fd = input, .ready = input_ready },
        .output = { .fd = output, .ready = output_ready },
        .device = -1,
        .end_of_input = { .due = press_end_of_input },
        .end_pause_ms = END_PAUSE_MIN_MS,
    };
    if (open_pair(terminal) < 0 || fcntl(input, F_SETFL, O_NONBLOCK) < 0 ||
        fcntl(output, F_SETFL, O_NONBLOCK) < 0) {
        error_errno(error, "cannot open a terminal");
        terminal_close(terminal);
        return NULL;
    }

    terminal_resize(terminal, size);
    wait_for_room_or_data(terminal);
    return terminal;
}

int
terminal_device(const struct terminal *terminal)
{
    return terminal->device;
}

void
terminal_resize(struct terminal *terminal, const Link__Resize *size)
{
    const struct winsize window = {
        .ws_col = size->columns == 0 ? DEFAULT_COLUMNS : MIN(size->columns, UINT16_MAX),
        .ws_row = size->rows == 0 ? DEFAULT_ROWS : MIN(size->rows, UINT16_MAX),
    };

    ioctl(terminal->master.fd, TIOCSWINSZ, &window);
}

void
terminal_finish(struct terminal *terminal, void (*flushed)(void *), void *context)
{
    watch_close(&terminal->input);
    buffer_free(&terminal->typed);
    timer_stop(&terminal->end_of_input);

    terminal->flushed = flushed;
    terminal->context = context;
    relay(terminal);
}

void
terminal_close(struct terminal *terminal)
{
    timer_stop(&terminal->end_of_input);
    watch_close(&terminal->input);
    watch_close(&terminal->output);
    close_fd(&terminal->device);

    watch_set(&terminal->master, 0);
    drain(terminal->master.fd);

    buffer_free(&terminal->typed);
    buffer_free(&terminal->shown);
    free(terminal);
}
