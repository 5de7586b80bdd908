#include "certs/certs.h"

#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "certs/own.h"
#include "certs/supplied.h"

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

static struct own_files
one_file(struct arena *arena, const struct certs_request *request, const char *name)
{
    const char *path = arena_printf(arena, "%s/tls/%s", request->state_folder, name);

    return (struct own_files){ path, path };
}

static int
load_own(struct material *material, struct arena *arena, const struct certs_request *request,
         struct error *error)
{
    struct certificate_profile server = own_server_profile(request->lifetime_ms);
    struct certificate_profile admin = own_admin_profile(request->lifetime_ms);
    struct credential *authority = &material->authority;
    struct strings wanted = { 0 };

    for (size_t i = 0; i < request->server_sans.count; i++)
        strings_add(&wanted, arena, request->server_sans.items[i]);
    strings_add(&wanted, arena, request->bind_address);

    cleanup_fd int lock = own_lock(arena_printf(arena, "%s/tls", request->state_folder), error);
    if (lock < 0 || own_list_hosts(&server.hosts, arena, &wanted, error) < 0 ||
        own_authority(authority, one_file(arena, request, "ca.pem"), error) < 0 ||
        own_leaf(&material->admin, one_file(arena, request, "admin.pem"), &admin, authority,
                 error) < 0)
        return -1;

    if (request->tls_cert != NULL)
        return 0;
    return own_leaf(&material->server, one_file(arena, request, "server.pem"), &server, authority,
                    error);
}

/* A name in the server's certificate that leads from this host to the bound address, or NULL. */
static const char *
choose_local_host(struct strings hosts, const char *bound, struct arena *arena)
{
    const char *address = host_is_any(bound) ? "127.0.0.1" : bound;
    bool is_ipv6 = strchr(address, ':') != NULL;

    /* NVIDIA's SDKs lose the brackets of an IPv6 address, so any name is better than one. */
    if (!is_ipv6 && strings_contain(&hosts, address))
        return address;
    if ((text_equal(address, "127.0.0.1") || text_equal(address, "::1")) &&
        strings_contain(&hosts, "localhost"))
        return "localhost";
    if (strings_contain(&hosts, address))
        return arena_printf(arena, "[%s]", address);

    for (size_t i = 0; !host_is_loopback(bound) && i < hosts.count; i++) {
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
    const char *host = choose_local_host(certs->server_hosts, request->bind_address, arena);

    if (host == NULL) {
        log_warn("not registering for local clients: %s has no name that leads to %s",
                 request->tls_cert, request->bind_address);
    } else if (certs->server_root == NULL) {
        log_warn("not registering for local clients: the root CA of %s is unknown; append it there",
                 request->tls_cert);
    } else {
        certs->local_host = host;
        certs->local_certificate = credential_chain_pem(&material->admin, arena);
        certs->local_key = credential_key_pem(&material->admin, arena);
    }
}

static int64_t
first_to_expire(const struct material *material, const struct certs_request *request)
{
    int64_t admin = certificate_expires_ms(credential_leaf(&material->admin));
    int64_t server = certificate_expires_ms(credential_leaf(&material->server));

    return request->tls_cert != NULL ? admin : MIN(admin, server);
}

int
certs_prepare(struct certs *certs, struct arena *arena, const struct certs_request *request,
              struct error *error)
{
    CLEANUP(material_free) struct material material = { 0 };

    if (load_supplied(&material, request, error) < 0 ||
        load_own(&material, arena, request, error) < 0)
        return -1;

    const char *authority = credential_chain_pem(&material.authority, arena);
    *certs = (struct certs){
        .server_chain = credential_chain_pem(&material.server, arena),
        .server_key = credential_key_pem(&material.server, arena),
        .server_root = request->tls_cert == NULL
                           ? authority
                           : supplied_root(&material.server, &material.client_authorities, arena),
        .server_hosts = certificate_hosts(credential_leaf(&material.server), arena),
        .client_ca = arena_printf(arena, "%s%s", authority,
                                  credential_chain_pem(&material.client_authorities, arena)),
        .authority = authority,
        .authority_key = credential_key_pem(&material.authority, arena),
        .renewal_ms = first_to_expire(&material, request) - request->lifetime_ms / 2,
    };
    describe_local_access(certs, arena, &material, request);
    return 0;
}
