#include "certs/own.h"

#include <openssl/err.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

#define AUTHORITY_LIFETIME_MS (CERTS_DAY_MS * 365 * 20)

static int
make_authority(struct credential *authority, const char *path, struct error *error)
{
    char uuid[RANDOM_UUID_SIZE];

    /* With a name of its own, another gateway's CA shows up as unknown, not as a bad signature. */
    random_uuid(uuid);
    cleanup_free char *name = xasprintf("Nacre CA %s", uuid);
    struct certificate_profile profile = {
        .use = CERTIFICATE_AUTHORITY,
        .name = name,
        .lifetime_ms = AUTHORITY_LIFETIME_MS,
    };

    if (issue_credential(authority, &profile, NULL, error) < 0)
        return -1;
    return credential_write(authority, path, error);
}

int
own_authority(struct credential *authority, const char *path, struct error *error)
{
    if (credential_read(authority, path, path, error) == 0)
        return certificate_check_dates(credential_leaf(authority), path, error);

    if (error->number == ENOENT)
        return make_authority(authority, path, error);
    if (error->number != 0)
        return -1;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s; restore this CA from a backup, or remove the file to start a new one, "
                     "which no existing client will trust",
                     error->message);
}

static bool
has_hosts(const X509 *certificate, const struct strings *wanted)
{
    cleanup_arena struct arena scratch = { 0 };
    struct strings hosts = certificate_hosts(certificate, &scratch);

    for (size_t i = 0; i < wanted->count; i++) {
        if (!strings_contain(&hosts, wanted->items[i]))
            return false;
    }
    return true;
}

/* NULL if it can stay. */
static const char *
reason_to_renew(X509 *leaf, const struct certificate_profile *profile, const X509 *authority)
{
    int64_t now = clock_wall_ms();
    int64_t renewal = MIN(now + profile->lifetime_ms / 2, certificate_expires_ms(authority));

    if (X509_verify(leaf, X509_get0_pubkey(authority)) != 1) {
        ERR_clear_error();
        return "another CA signed it";
    }
    if (certificate_starts_ms(leaf) > now)
        return "it is dated in the future";
    if (certificate_expires_ms(leaf) < renewal)
        return "it nears its end";
    return has_hosts(leaf, &profile->hosts) ? NULL : "it lacks a name";
}

int
own_leaf(struct credential *leaf, const char *path, const struct certificate_profile *profile,
         const struct credential *authority, struct error *error)
{
    if (credential_read(leaf, path, path, error) == 0) {
        const char *reason =
            reason_to_renew(credential_leaf(leaf), profile, credential_leaf(authority));

        if (reason == NULL)
            return 0;
        log_info("renewing %s: %s", path, reason);
    } else if (error->number == 0) {
        log_warn("%s; issuing a new one", error->message);
    } else if (error->number != ENOENT) {
        return -1;
    }

    if (issue_credential(leaf, profile, authority, error) < 0)
        return -1;
    return credential_write(leaf, path, error);
}
