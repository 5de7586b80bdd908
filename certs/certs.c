#include "certs/certs.h"

#include <limits.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "certs/own.h"
#include "certs/supplied.h"

/* Renewed at any start in the second year, so a gateway can always run for a year without one. */
#define LEAF_LIFETIME_MS (CERTS_DAY_MS * 365 * 2)

struct material {
    struct credential authority;
    struct credential server;
    struct credential admin;
    struct credential client_authorities;
};

static void
material_free(struct material *material)
{
    credential_free(&material->authority);
    credential_free(&material->server);
    credential_free(&material->admin);
    credential_free(&material->client_authorities);
}

static bool
is_any_address(const char *address)
{
    return text_equal(address, "0.0.0.0") || text_equal(address, "::");
}

static bool
is_loopback(const char *address)
{
    return text_after(address, "127.") != NULL || text_equal(address, "::1");
}

static int
add_host(struct strings *hosts, struct arena *arena, const char *text, struct error *error)
{
    const char *host = host_canonical(arena, text, error);

    if (host == NULL)
        return -1;
    if (!is_any_address(host) && !strings_contain(hosts, host))
        strings_add(hosts, arena, host);
    return 0;
}

static int
list_hosts(struct strings *hosts, struct arena *arena, const struct certs_request *request,
           struct error *error)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    struct error ignored;

    strings_add(hosts, arena, "localhost");
    strings_add(hosts, arena, "127.0.0.1");
    strings_add(hosts, arena, "::1");

    /* The kernel allows host names that DNS does not, and nobody can connect by those. */
    (void)gethostname(own_name, sizeof(own_name) - 1);
    (void)add_host(hosts, arena, own_name, &ignored);

    for (size_t i = 0; i < request->server_sans.count; i++) {
        if (add_host(hosts, arena, request->server_sans.items[i], error) < 0)
            return -1;
    }
    return add_host(hosts, arena, request->bind_address, error);
}

static int
load_supplied(struct material *material, const struct certs_request *request, struct error *error)
{
    if (request->tls_cert != NULL &&
        supplied_server(&material->server, request->tls_cert, request->tls_key, error) < 0)
        return -1;
    if (request->tls_client_ca != NULL)
        return supplied_authorities(&material->client_authorities, request->tls_client_ca, error);
    return 0;
}

/* Two first starts at once must end up with one CA. */
static int
lock_folder(const char *folder, struct error *error)
{
    if (file_make_folders(AT_FDCWD, folder, 0700, error) < 0)
        return -1;

    cleanup_fd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_errno(error, "cannot lock %s", folder);
    return take_fd(&fd);
}

static int
load_own(struct material *material, struct arena *arena, const struct certs_request *request,
         struct error *error)
{
    struct certificate_profile server = {
        .use = CERTIFICATE_SERVER,
        .name = "Nacre gateway",
        .lifetime_ms = LEAF_LIFETIME_MS,
    };
    struct certificate_profile admin = {
        .use = CERTIFICATE_CLIENT,
        .name = "admin",
        .role = CERTS_ROLE_ADMIN,
        .lifetime_ms = LEAF_LIFETIME_MS,
    };
    struct credential *authority = &material->authority;
    const char *folder = arena_printf(arena, "%s/tls", request->state_folder);
    cleanup_fd int lock = lock_folder(folder, error);

    if (lock < 0 || list_hosts(&server.hosts, arena, request, error) < 0 ||
        own_authority(authority, arena_printf(arena, "%s/ca.pem", folder), error) < 0 ||
        own_leaf(&material->admin, arena_printf(arena, "%s/admin.pem", folder), &admin, authority,
                 error) < 0)
        return -1;

    if (request->tls_cert != NULL)
        return 0;
    return own_leaf(&material->server, arena_printf(arena, "%s/server.pem", folder), &server,
                    authority, error);
}

/* A name in the server's certificate that leads from this host to the bound address, or NULL. */
static const char *
choose_local_host(const X509 *server, const char *bound, struct arena *arena)
{
    struct strings hosts = certificate_hosts(server, arena);
    const char *address = is_any_address(bound) ? "127.0.0.1" : bound;
    bool is_ipv6 = strchr(address, ':') != NULL;

    /* NVIDIA's SDKs lose the brackets of an IPv6 address, so any name is better than one. */
    if (!is_ipv6 && strings_contain(&hosts, address))
        return address;
    if ((text_equal(address, "127.0.0.1") || text_equal(address, "::1")) &&
        strings_contain(&hosts, "localhost"))
        return "localhost";
    if (strings_contain(&hosts, address))
        return arena_printf(arena, "[%s]", address);

    for (size_t i = 0; !is_loopback(bound) && i < hosts.count; i++) {
        const char *host = hosts.items[i];

        if (host[0] != '*' && !text_equal(host, "localhost") && !host_address(arena, host))
            return host;
    }
    return NULL;
}

static void
describe_local_access(struct certs *certs, struct arena *arena, const struct material *material,
                      const struct certs_request *request)
{
    const char *host =
        choose_local_host(credential_leaf(&material->server), request->bind_address, arena);
    const char *root = request->tls_cert == NULL
                           ? credential_chain_pem(&material->authority, arena)
                           : supplied_root(&material->server, &material->client_authorities, arena);

    if (host == NULL) {
        log_warn("not registering for local clients: %s has no name that leads to %s",
                 request->tls_cert, request->bind_address);
    } else if (root == NULL) {
        log_warn("not registering for local clients: the root CA of %s is unknown; append it there",
                 request->tls_cert);
    } else {
        certs->local_host = host;
        certs->local_ca = root;
        certs->local_certificate = credential_chain_pem(&material->admin, arena);
        certs->local_key = credential_key_pem(&material->admin, arena);
    }
}

int
certs_prepare(struct certs *certs, struct arena *arena, const struct certs_request *request,
              struct error *error)
{
    CLEANUP(material_free) struct material material = { 0 };

    if (load_supplied(&material, request, error) < 0 ||
        load_own(&material, arena, request, error) < 0)
        return -1;

    *certs = (struct certs){
        .server_chain = credential_chain_pem(&material.server, arena),
        .server_key = credential_key_pem(&material.server, arena),
        .client_ca = arena_printf(arena, "%s%s", credential_chain_pem(&material.authority, arena),
                                  credential_chain_pem(&material.client_authorities, arena)),
    };
    describe_local_access(certs, arena, &material, request);
    return 0;
}
