/* nacre-ssh serves one SSH connection to one sandbox, from outside of it. See docs/ssh.md. */
#include <fcntl.h>
#include <signal.h>

#include "base/log.h"
#include "confine/confine.h"
#include "ssh/channel.h"
#include "ssh/connection.h"

#define GATEWAY_FD 3
#define CLIENT_FD 4

int
main(int argc, UNUSED char **argv)
{
    /* No file to read, and no call beyond those on the descriptors that it has. */
    static const struct confinement nothing;
    struct error error;

    if (argc > 1 || fcntl(GATEWAY_FD, F_SETFL, O_NONBLOCK) < 0 ||
        fcntl(CLIENT_FD, F_SETFL, O_NONBLOCK) < 0)
        log_fatal("nacre-ssh is a part of openshell-gateway, which starts it");

    (void)signal(SIGPIPE, SIG_IGN);
    if (confine_memory(&error) < 0 || connection_open(CLIENT_FD, &error) < 0 ||
        confine_access(&nothing, &error) < 0)
        log_fatal("nacre-ssh: %s", error.message);

    gateway_open(GATEWAY_FD, channels_hear);
    connection_serve();

    /* Exit handlers, such as the sanitizers', need calls that the filter refuses. */
    _exit(EXIT_SUCCESS);
}
