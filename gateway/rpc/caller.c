/* What we know of the other end of a call: what it has to show, and how it speaks. */
#include <grpc/support/alloc.h>
#include <strings.h>

#include "base/number.h"
#include "base/table.h"
#include "base/text.h"
#include "gateway/rpc/core.h"

/* Both tables only save work or refine a guess, so a full one just starts again. */
#define MAX_REMEMBERED 4096

static struct table identities; /* by PEM: parsing one costs as much as a whole call */
static struct table dialects;   /* by connection */

static void
remember(struct table *table, const char *key, const void *value, size_t size)
{
    if (table->count >= MAX_REMEMBERED)
        table_free(table, free);
    free(table_put(table, key, memcpy(xmalloc(size), value, size)));
}

static const struct certs_identity *
identity_of(const char *pem, struct error *error)
{
    struct certs_identity identity;

    if (table_get(&identities, pem) == NULL) {
        if (certs_identify(pem, &identity, error) < 0)
            return NULL;
        remember(&identities, pem, &identity, sizeof(identity));
    }
    return table_get(&identities, pem);
}

/* "" if there is none. */
static char *
header_text(const struct arrival *arrival, const char *name, size_t limit)
{
    const grpc_slice *value = core_find_header(&arrival->metadata, name);

    if (value == NULL)
        return xstrdup("");
    return xstrndup((const char *)GRPC_SLICE_START_PTR(*value),
                    MIN(GRPC_SLICE_LENGTH(*value), limit));
}

static int
read_certificate(grpc_call *call, bool keep, struct identified *caller, struct arena *arena,
                 struct error *error)
{
    grpc_auth_context *context = grpc_call_auth_context(call);
    grpc_auth_property_iterator properties =
        grpc_auth_context_find_properties_by_name(context, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    const grpc_auth_property *pem = grpc_auth_property_iterator_next(&properties);

    if (pem == NULL)
        error_set(error, ERROR_UNAUTHENTICATED, "the client's certificate cannot be read");
    else
        caller->identity = identity_of(pem->value, error);
    if (pem != NULL && keep)
        caller->certificate = arena_strdup(arena, pem->value);

    grpc_auth_context_release(context);
    return caller->identity == NULL ? -1 : 0;
}

char *
caller_token(const struct arrival *arrival)
{
    static const char scheme[] = "Bearer ";
    const grpc_slice *relayed = core_find_header(&arrival->metadata, HEADER_CALLER);

    if (!arrival->on_token_port && (relayed == NULL || GRPC_SLICE_LENGTH(*relayed) > 0))
        return NULL;

    cleanup_free char *header = header_text(arrival, HEADER_AUTHORIZATION, MAX_METADATA);
    return xstrdup(strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme) : "");
}

/* Only a gateway is believed. Whoever can get that role from a CA can get the admin's as well. */
int
caller_identify(const struct arrival *arrival, bool may_be_relayed, struct identified *caller,
                struct arena *arena, struct error *error)
{
    cleanup_free char *token = caller_token(arrival);

    *caller = (struct identified){ 0 };
    if (arrival->on_token_port) {
        caller->token = arena_strdup(arena, token);
        caller->certificate = may_be_relayed ? "" : NULL;
        return 0;
    }

    if (read_certificate(arrival->core, may_be_relayed, caller, arena, error) < 0)
        return -1;
    if (!may_be_relayed || !text_equal(caller->identity->role, CERTS_ROLE_GATEWAY))
        return 0;

    cleanup_free char *certificate = header_text(arrival, HEADER_CALLER, MAX_METADATA);
    cleanup_free char *dialect = header_text(arrival, HEADER_DIALECT, 8);
    uint64_t number;

    if (number_parse(dialect, DIALECT_0_0, DIALECT_0_0_EARLY, &number, error) < 0)
        return error_set(error, ERROR_UNAUTHENTICATED, "a gateway's certificate only relays calls");

    caller->is_relayed = true;
    caller->dialect = (enum dialect)number;
    caller->certificate = arena_strdup(arena, certificate);
    caller->token = token == NULL ? NULL : arena_strdup(arena, token);
    caller->identity = token == NULL ? identity_of(certificate, error) : NULL;
    return caller->identity == NULL && token == NULL ? -1 : 0;
}

enum dialect
caller_dialect(const struct arrival *arrival, enum dialect shown, enum dialect fallback)
{
    /* Ports are used again, so the user agent helps to tell one connection from a later one. */
    char *address = grpc_call_get_peer(arrival->core);
    cleanup_free char *user_agent = header_text(arrival, "user-agent", 256);
    cleanup_free char *connection = xasprintf("%s %s", address, user_agent);
    const enum dialect *last = table_get(&dialects, connection);

    gpr_free(address);

    /* A later client's request can look like an early one's, but not the other way round. */
    if (shown == DIALECT_0_0_EARLY && last != NULL && *last == DIALECT_0_0)
        return *last;

    if (shown != DIALECT_UNKNOWN) {
        if (last == NULL || *last != shown)
            remember(&dialects, connection, &shown, sizeof(shown));
        return shown;
    }

    enum dialect guess = last != NULL ? *last : dialect_of_user_agent(user_agent);
    return guess != DIALECT_UNKNOWN ? guess : fallback;
}

bool
caller_replaces_ports(const struct arrival *arrival)
{
    cleanup_free char *user_agent = header_text(arrival, "user-agent", 256);

    return dialect_of_user_agent(user_agent) == DIALECT_0_0;
}
