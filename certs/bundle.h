/*
 * A CA with a server's and an administrator's certificate, laid out as OpenShell's generate-certs
 * has them: ca.crt, ca.key, server/tls.crt, server/tls.key, client/tls.crt and client/tls.key.
 */
#pragma once

#include "certs/issue.h"

struct bundle {
    struct credential authority;
    struct credential server;
    struct credential client;
};

#define cleanup_bundle CLEANUP(bundle_free)
void bundle_free(struct bundle *);

/*
 * Reads what the folder has, and makes and writes what it lacks. The CA is never replaced, and the
 * server's certificate gains `hosts` and loses none. With no folder nothing touches the disk.
 */
int bundle_prepare(struct bundle *, const char *folder, const struct strings *hosts,
                   int64_t lifetime_ms, struct error *);
