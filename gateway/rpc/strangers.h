/*
 * A limit on the connections of the port for tokens. Anyone may open one and keep it, and they
 * must not take the descriptors and the memory of clients that have certificates.
 */
#pragma once

#include <stdbool.h>

/* And no more than a quarter of the descriptors. */
#define STRANGERS_MAX_CONNECTIONS 4096

/* Call it before the port accepts. */
void strangers_limit_port(int port);

/* Whether there is room for a connection that was just accepted, on any port. For any thread. */
bool strangers_admit(int fd);
