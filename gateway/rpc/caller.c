/* What we know of the other end of a call: whose certificate it holds, and how it speaks. */
#include <grpc/support/alloc.h>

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

const struct certs_identity *
caller_identify(grpc_call *call, struct error *error)
{
    grpc_auth_context *context = grpc_call_auth_context(call);
    grpc_auth_property_iterator properties =
        grpc_auth_context_find_properties_by_name(context, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    const grpc_auth_property *pem = grpc_auth_property_iterator_next(&properties);
    const struct certs_identity *identity = pem == NULL ? NULL : identity_of(pem->value, error);

    grpc_auth_context_release(context);
    if (pem == NULL)
        error_set(error, ERROR_UNAUTHENTICATED, "the client's certificate cannot be read");
    return identity;
}

static char *
user_agent_of(const grpc_metadata_array *metadata)
{
    for (size_t i = 0; i < metadata->count; i++) {
        grpc_slice value = metadata->metadata[i].value;

        if (grpc_slice_str_cmp(metadata->metadata[i].key, "user-agent") == 0)
            return xstrndup((const char *)GRPC_SLICE_START_PTR(value),
                            MIN(GRPC_SLICE_LENGTH(value), 256));
    }
    return xstrdup("");
}

enum dialect
caller_dialect(const struct arrival *arrival, enum dialect shown, enum dialect fallback)
{
    /* Ports are used again, so the user agent helps to tell one connection from a later one. */
    char *address = grpc_call_get_peer(arrival->core);
    cleanup_free char *user_agent = user_agent_of(&arrival->metadata);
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
