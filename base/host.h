/* Host names and IP addresses, each in one spelling so that they compare as text. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/* As inet_ntop writes it, or NULL if the text is no address. IPv6 may come in brackets. */
char *host_address(struct arena *, const char *text);

/* An address, or a DNS name in lower case with no final dot. The first label may be `*`. */
char *host_canonical(struct arena *, const char *text, struct error *);

/* These take the spelling above. The first is true of 0.0.0.0 and ::, the second of localhost too.
 */
bool host_is_any(const char *host);
bool host_is_loopback(const char *host);

/* Takes HOST:PORT apart. An IPv6 address is in brackets, and loses them. */
int host_split(struct arena *, const char *text, const char **host, const char **port,
               struct error *);

/* HOST:PORT, with an IPv6 address in brackets. */
char *host_with_port(struct arena *, const char *host, int port);
