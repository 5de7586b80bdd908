#include "egress/confine.h"

#include <fcntl.h>
#include <openssl/x509.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/text.h"

static const char *const readable[] = {
    /* The resolver, its modules, and the folders in which resolv.conf is often replaced. */
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/run/NetworkManager/resolv.conf",
    "/run/resolvconf",
    "/run/systemd/resolve",

    /* Where the links in the folder of roots lead. */
    "/etc/ca-certificates",
    "/etc/pki/ca-trust",
    "/etc/ssl/certs",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
};

/* For threads, the resolver and connections. */
static const struct allowed_call calls[] = {
    { .name = "access" },
    { .name = "connect" },
    { .name = "faccessat" },
    { .name = "faccessat2" },
    { .name = "getdents64" },
    { .name = "getpeername" },
    { .name = "getsockname" },
    { .name = "lseek" },
    { .name = "pread64" },
    { .name = "rseq" },
    { .name = "sched_getaffinity" },
    { .name = "sendmmsg" },
    { .name = "set_robust_list" },
    { .name = "splice" },
    { .name = "statx" },
    { .name = "sysinfo" },
    { .name = "uname" },
    { "clone", 0, CLONE_THREAD, CLONE_THREAD },
    { "openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
    { "prlimit64", 0, UINT32_MAX, 0 },
    { "socket", 0, UINT32_MAX, AF_INET },
    { "socket", 0, UINT32_MAX, AF_INET6 },
};

int
confine_proxy(const Egress__Operator *variables, bool needs_landlock, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings paths = text_split(&arena, variables->ssl_cert_dir, ':');

    for (size_t i = 0; i < COUNT(readable); i++)
        strings_add(&paths, &arena, readable[i]);
    strings_add(&paths, &arena, X509_get_default_cert_file());
    strings_add(&paths, &arena, X509_get_default_cert_dir());
    strings_add(&paths, &arena, variables->ssl_cert_file);

    /* This reads the system's configuration of OpenSSL while that is still possible. */
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);

    const struct confinement needs = {
        .readable = paths,
        .calls = calls,
        .n_calls = COUNT(calls),
        .needs_landlock = needs_landlock,
    };
    return confine_access(&needs, error);
}
