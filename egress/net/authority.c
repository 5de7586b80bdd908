#include "egress/net/authority.h"

#include <openssl/x509v3.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "certs/issue.h"

#define MAX_LEAVES 1024
#define LEAF_LIFETIME_MS (30 * CERTS_DAY_MS)

static struct credential authority;
static char *authority_pem;
static EVP_PKEY *leaf_key;
static struct table leaves; /* host to X509 */
static int64_t leaves_since_ms;

static void
free_leaf(void *leaf)
{
    X509_free(leaf);
}

int
authority_set(const char *certificate, const char *key, struct error *error)
{
    cleanup_credential struct credential parsed = { 0 };

    if (authority_pem != NULL && text_equal(authority_pem, certificate))
        return 0;
    if (!text_empty(certificate) && credential_parse(&parsed, certificate, key, error) < 0)
        return error_wrap(error, "cannot use the sandbox's authority");

    credential_free(&authority);
    authority.chain = take_pointer(&parsed.chain);
    authority.key = take_pointer(&parsed.key);
    free(authority_pem);
    authority_pem = xstrdup(certificate);
    table_free(&leaves, free_leaf);
    return 0;
}

static X509 *
leaf_for(const char *host, struct error *error)
{
    if (leaves.count >= MAX_LEAVES || clock_wall_ms() - leaves_since_ms > CERTS_DAY_MS) {
        table_free(&leaves, free_leaf);
        leaves_since_ms = clock_wall_ms();
    }

    X509 *leaf = table_get(&leaves, host);
    if (leaf != NULL)
        return leaf;

    struct certificate_profile profile = {
        .use = CERTIFICATE_SERVER,
        .name = strlen(host) <= ub_common_name ? host : "Nacre egress",
        .hosts = { .items = &host, .count = 1 },
        .lifetime_ms = LEAF_LIFETIME_MS,
    };
    if (leaf_key == NULL)
        leaf_key = must_allocate(EVP_EC_gen("P-256"));

    leaf = issue_certificate(&profile, leaf_key, &authority, error);
    if (leaf != NULL)
        table_put(&leaves, host, leaf);
    return leaf;
}

int
authority_certify(SSL *tls, const char *host, struct error *error)
{
    if (authority.key == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the sandbox has no certificate authority");

    X509 *leaf = leaf_for(host, error);
    if (leaf == NULL)
        return -1;
    if (!SSL_use_cert_and_key(tls, leaf, leaf_key, NULL, 1))
        return certs_openssl_error(error, "cannot use a certificate");
    return 0;
}
