/*
 * The port of exposed services. The gateway only accepts connections there, and hands them to
 * nacre-ingress, which it starts with the first.
 *
 * The port is plain HTTP only on loopback. Anywhere else it is TLS, and demands a certificate.
 */
#pragma once

#include "config/gateway.h"
#include "gateway/service/address.h"

/*
 * Blocks: for start-up, once the store is open. Loads the services, and takes the port if the
 * operator has named one. The configuration stays valid.
 */
int service_port_configure(const struct gateway_config *, struct error *);

/* Once the sandboxes are known. */
void service_port_serve(void);

/* Takes the port, if it is not yet ours. One that nobody has named waits for the first service. */
int service_port_open(struct error *);

/* "" while the port is not open. */
const char *service_port_url(const struct service_address *, struct arena *);
