/* Keeps the certificate of an enrolled client fresh. Its key stays, so one file changes. */
#pragma once

#include "certs/credential.h"
#include "cli/context.h"

#define CLIENTS(name, reply) METHOD("nacre.v1.Clients", name, reply)

/* Has the gateway certify the key, with EnrolClient or RenewClient. */
const CertificateResponse *renewal_request(struct context *, struct method, const EVP_PKEY *,
                                           struct error *);

/* Renews and stores the certificate for the context's gateway. Returns the client as it now is. */
const ClientInfo *renewal_run(struct context *, struct error *);

/* The same once it is past half its life. A failure is only a warning: the old one still works. */
void renewal_run_if_due(struct context *);
