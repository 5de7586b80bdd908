#include "cli/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "cli/terminal.h"

static volatile sig_atomic_t wake_fd = -1;
static volatile sig_atomic_t deferred;
static bool cancelling;

static void
end_by(int number)
{
    terminal_restore();
    terminal_bid_farewell();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void
on_signal(int number)
{
    bool polite = number == SIGINT || number == SIGTERM || number == SIGHUP;
    int saved = errno;

    if (polite && wake_fd >= 0 && deferred == 0) {
        deferred = number;
        eventfd_write(wake_fd, 1);
    } else if (number != SIGPIPE) {
        end_by(number);
    }
    errno = saved;
}

void
interrupt_install(void)
{
    /* SIGPIPE is caught, not ignored, because programs that we start would inherit ignoring. */
    static const int numbers[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE, SIGALRM,
                                   SIGUSR1, SIGUSR2, SIGABRT, SIGBUS,  SIGSEGV };
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction inherited;

        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

int
interrupt_defer(struct error *error)
{
    if (wake_fd < 0)
        wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wake_fd < 0 ? error_errno(error, "cannot prepare for signals") : 0;
}

void
interrupt_undefer(void)
{
    int fd = wake_fd;

    wake_fd = -1;
    close_fd(&fd);
}

void
interrupt_set_cancelling(bool wanted)
{
    cancelling = wanted;
}

int
interrupt_fd(void)
{
    return cancelling ? wake_fd : -1;
}

bool
interrupt_is_pending(void)
{
    return deferred != 0;
}

void
interrupt_deliver(void)
{
    if (deferred != 0)
        end_by(deferred);
}
