#include "cli/terminal.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/file.h"
#include "base/text.h"

#define ERASE_LINE "\r\033[K"

/* A status that wrapped could not be erased. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static struct termios cooked;
static volatile sig_atomic_t is_raw;
static volatile sig_atomic_t shows_status;
static const char *volatile farewell;

bool
terminal_is_capable(int fd)
{
    const char *kind = getenv("TERM");

    return isatty(fd) && (kind == NULL || !text_equal(kind, "dumb"));
}

bool
terminal_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

struct winsize
terminal_size(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;

        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0)
            return size;
    }
    return (struct winsize){ .ws_col = 80, .ws_row = 24 };
}

int
terminal_watch_size(struct error *error)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? error_errno(error, "cannot watch the terminal's size") : fd;
}

int
terminal_make_raw(struct error *error)
{
    terminal_restore();
    if (tcgetattr(STDIN_FILENO, &cooked) < 0)
        return error_errno(error, "cannot read the terminal's settings");

    struct termios raw = cooked;
    cfmakeraw(&raw);
    is_raw = true;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &raw) < 0)
        return error_errno(error, "cannot change the terminal's settings");
    return 0;
}

void
terminal_show_status(const char *line)
{
    shows_status = true;
    (void)fprintf(stderr, ERASE_LINE WRAP_OFF "%s" WRAP_ON, line);
}

void
terminal_restore(void)
{
    if (shows_status)
        (void)file_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
    shows_status = false;
    is_raw = false;
}

void
terminal_set_farewell(const char *bytes)
{
    if (farewell == NULL)
        tcgetattr(STDIN_FILENO, &cooked);
    farewell = bytes;
}

void
terminal_bid_farewell(void)
{
    /* A job that was stopped has given the terminal back already. */
    if (farewell == NULL || terminal_in_background())
        return;

    tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
    (void)file_write_all(STDOUT_FILENO, farewell, strlen(farewell));
}
