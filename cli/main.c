#include <fcntl.h>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/terminal.h"

/* Otherwise the connection could become descriptor 1, and receive what is meant for the user. */
static int
fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return -1;
    }
    return 0;
}

/* A reader that leaves early, as `head` does, has had all that it wants. */
static bool
reader_has_left(void)
{
    struct pollfd output = { .fd = STDOUT_FILENO };

    return poll(&output, 1, 0) > 0;
}

static int
flush_output(int status)
{
    struct error error;

    if ((fflush(stdout) == 0 && !ferror(stdout)) || reader_has_left())
        return status;

    error_errno(&error, "cannot write the output");
    output_error(&error);
    return EXIT_FAILURE;
}

int
main(int argc, char **argv)
{
    if (argc < 1 || fill_standard_descriptors() < 0)
        return EXIT_FAILURE;
    interrupt_install();

    int status = command_run(&root_command, (size_t)argc - 1, (const char *const *)argv + 1);

    terminal_restore();
    status = flush_output(status);
    interrupt_deliver();
    return status;
}
