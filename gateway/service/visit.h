/*
 * The requests that nacre-ingress asks about. Each is judged by itself, gets a socket that leads to
 * its service, and keeps the sandbox awake. It is cut when its caller, its service or its sandbox
 * goes.
 */
#pragma once

#include "gateway/peer.h"
#include "nacre/ingress.pb-c.h"

/* For start-up. */
void visits_heed_revocations(void);

/*
 * Takes an Ask, and answers it on the peer, now or later. An error is the program's own fault.
 * Without `needs_certificate`, whoever has reached the port may use every service.
 */
int visit_begin(struct peer *, const Ingress__Up *, const struct strings *domains,
                bool needs_certificate, struct error *);

/* Takes a number that is unknown. */
void visit_end(uint64_t number);

/* Before the peer is closed. */
void visits_end_all(void);

/* Cuts those whose service has been deleted, or leads elsewhere now. */
void visits_review(void);
