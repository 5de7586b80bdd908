#include "certs/link.h"

#include "certs/own.h"

/* A pod's key must last as long as the pod, and a gateway's as long as the process. */
#define LIFETIME_MS (CERTS_DAY_MS * 365 * 20)

int
link_authority(struct credential *authority, const char *folder, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/" LINK_AUTHORITY_FILE, folder);
    cleanup_fd int lock = own_lock(folder, error);

    return lock < 0 ? -1 : own_authority(authority, (struct own_files){ path, path }, error);
}

int
link_issue(struct link_identity *identity, struct arena *arena, const struct credential *authority,
           const char *sandbox_id, struct error *error)
{
    struct certificate_profile profile = own_server_profile(LIFETIME_MS);
    cleanup_credential struct credential issued = { 0 };

    if (sandbox_id == NULL) {
        strings_add(&profile.hosts, arena, "link.nacre.invalid");
    } else {
        profile.use = CERTIFICATE_CLIENT;
        profile.name = sandbox_id;
    }
    if (issue_credential(&issued, &profile, authority, error) < 0)
        return -1;

    *identity = (struct link_identity){
        .authority = credential_chain_pem(authority, arena),
        .certificate = credential_chain_pem(&issued, arena),
        .key = credential_key_pem(&issued, arena),
    };
    return 0;
}
