/* nacre-ingress speaks HTTP on the port of exposed services. See docs/services.md. */
#include <malloc.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "confine/confine.h"
#include "egress/net/uplink.h"
#include "ingress/connection.h"
#include "ingress/exchange.h"
#include "ingress/tls.h"

#define CHANNEL_FD 3

static void
received(const Ingress__Down *message, struct frame_fds *fds)
{
    int fd = fds->count == 1 ? take_fd(&fds->fd[0]) : -1;
    struct error error;

    switch (message->body_case) {
    case INGRESS__DOWN__BODY_CERTIFICATES:
        if (tls_configure(message->certificates, &error) < 0)
            log_fatal("nacre-ingress: %s", error.message);
        break;
    case INGRESS__DOWN__BODY_CONNECTION:
        if (fd >= 0)
            connection_start(fd);
        break;
    case INGRESS__DOWN__BODY_GRANT:
        exchange_granted(message->request, message->grant, fd);
        break;
    case INGRESS__DOWN__BODY_REFUSAL:
        exchange_refused(message->request, message->refusal);
        break;
    default:
        log_fatal("nacre-ingress: the gateway sent a message that is out of place");
    }
}

static void
hear_gateway(UNUSED void *context)
{
    for (;;) {
        cleanup_arena struct arena arena = { .secret = true };
        cleanup_frame_fds struct frame_fds fds = { 0 };
        const Ingress__Down *message = uplink_receive(&ingress__down__descriptor, &arena, &fds);

        if (message == NULL)
            break;
        received(message, &fds);
    }
    uplink_flush();
}

/* It is given every socket, and needs no file. */
static int
confine(struct error *error)
{
    static const struct allowed_call calls[] = { { .name = "sysinfo" },
                                                 { .name = "timer_settime" } };
    const struct confinement needs = { .calls = calls, .n_calls = COUNT(calls) };

    /* This reads the system's configuration of OpenSSL while that is still possible. */
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    return confine_memory(error) < 0 ? -1 : confine_access(&needs, error);
}

int
main(int argc, UNUSED char **argv)
{
    struct error error;
    struct stat channel;

    if (argc > 1 || fstat(CHANNEL_FD, &channel) < 0 || !S_ISSOCK(channel.st_mode))
        log_fatal("nacre-ingress is a part of openshell-gateway, which starts it");

    /* Buffers come and go with each response: they should not be the kernel's work each time. */
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
    (void)signal(SIGPIPE, SIG_IGN);

    loop_open();
    if (loop_nudge(&error) < 0 || confine(&error) < 0)
        log_fatal("nacre-ingress: %s", error.message);

    uplink_open("nacre-ingress", CHANNEL_FD, task_new(hear_gateway, NULL), true);
    loop_run();
}
