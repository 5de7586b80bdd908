#include "certs/own.h"

#include <limits.h>
#include <openssl/err.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "certs/certs.h"

#define AUTHORITY_LIFETIME_MS (CERTS_DAY_MS * 365 * 20)

int
own_lock(const char *folder, struct error *error)
{
    if (file_make_folders(AT_FDCWD, folder, 0700, error) < 0)
        return -1;

    cleanup_fd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_errno(error, "cannot lock %s", folder);
    return take_fd(&fd);
}

struct certificate_profile
own_server_profile(int64_t lifetime_ms)
{
    return (struct certificate_profile){
        .use = CERTIFICATE_SERVER,
        .name = "Nacre gateway",
        .lifetime_ms = lifetime_ms,
    };
}

struct certificate_profile
own_admin_profile(int64_t lifetime_ms)
{
    return (struct certificate_profile){
        .use = CERTIFICATE_CLIENT,
        .name = CERTS_LOCAL_ADMIN,
        .role = CERTS_ROLE_ADMIN,
        .lifetime_ms = lifetime_ms,
    };
}

static int
add_host(struct strings *hosts, struct arena *arena, const char *text, struct error *error)
{
    const char *host = host_canonical(arena, text, error);

    if (host == NULL)
        return -1;
    if (!host_is_any(host) && !strings_contain(hosts, host))
        strings_add(hosts, arena, host);
    return 0;
}

int
own_list_hosts(struct strings *hosts, struct arena *arena, const struct strings *more,
               struct error *error)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    struct error ignored;

    strings_add(hosts, arena, "localhost");
    strings_add(hosts, arena, "127.0.0.1");
    strings_add(hosts, arena, "::1");

    for (size_t i = 0; i < more->count; i++) {
        if (add_host(hosts, arena, more->items[i], error) < 0)
            return -1;
    }

    /* The kernel allows host names that DNS does not, and nobody can connect by those. */
    (void)gethostname(own_name, sizeof(own_name) - 1);
    (void)add_host(hosts, arena, own_name, &ignored);
    return 0;
}

int
own_make_authority(struct credential *authority, struct error *error)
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

    return issue_credential(authority, &profile, NULL, error);
}

static int
write_files(const struct credential *credential, struct own_files files, struct error *error)
{
    if (text_equal(files.chain, files.key))
        return credential_write(credential, files.chain, error);

    cleanup_arena struct arena scratch = { 0 };
    const char *key = credential_key_pem(credential, &scratch);
    const char *chain = credential_chain_pem(credential, &scratch);

    if (file_replace(files.key, key, strlen(key), 0600, error) < 0)
        return -1;
    return file_replace(files.chain, chain, strlen(chain), 0644, error);
}

int
own_authority(struct credential *authority, struct own_files files, struct error *error)
{
    if (access(files.chain, F_OK) < 0 && errno == ENOENT)
        return own_make_authority(authority, error) < 0 ? -1 : write_files(authority, files, error);

    if (credential_read(authority, files.chain, files.key, error) == 0)
        return certificate_check_dates(credential_leaf(authority), files.chain, error);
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

static bool
is_signed_by(X509 *leaf, const X509 *authority)
{
    bool verified = X509_verify(leaf, X509_get0_pubkey(authority)) == 1;

    ERR_clear_error();
    return verified;
}

/* NULL if it can stay. */
static const char *
reason_to_renew(X509 *leaf, const struct certificate_profile *profile, const X509 *authority)
{
    int64_t now = clock_wall_ms();
    int64_t renewal = MIN(now + profile->lifetime_ms / 2, certificate_expires_ms(authority));

    if (!is_signed_by(leaf, authority))
        return "another CA signed it";
    if (certificate_starts_ms(leaf) > now)
        return "it is dated in the future";
    if (certificate_expires_ms(leaf) < renewal)
        return "it nears its end";
    return has_hosts(leaf, &profile->hosts) ? NULL : "it lacks a name";
}

int
own_leaf(struct credential *leaf, struct own_files files, const struct certificate_profile *profile,
         const struct credential *authority, struct error *error)
{
    if (credential_read(leaf, files.chain, files.key, error) == 0) {
        const char *reason =
            reason_to_renew(credential_leaf(leaf), profile, credential_leaf(authority));

        if (reason == NULL)
            return 0;
        log_info("renewing %s: %s", files.chain, reason);

        /* A new CA is the remedy for a stolen folder, so it must not vouch for the keys there. */
        if (!is_signed_by(credential_leaf(leaf), credential_leaf(authority)))
            credential_free(leaf);
    } else if (error->number == 0) {
        log_warn("%s; issuing a new one", error->message);
    } else if (error->number != ENOENT) {
        return -1;
    }

    if (issue_credential(leaf, profile, authority, error) < 0)
        return -1;
    return write_files(leaf, files, error);
}
