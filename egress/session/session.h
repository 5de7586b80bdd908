/*
 * The life of a connection from the sandbox: learn where it wants to go, judge that, see what it
 * speaks, and then read its requests or tunnel it.
 */
#pragma once

#include <stddef.h>

#include "nacre/egress.pb-c.h"

/* Takes the socket. `ended` is called from the loop when the session is gone. */
void session_start(const Egress__Connection *, int fd, void (*ended)(void));

size_t sessions_count(void);

/* Holds every open connection to the settings in force, before it returns. */
void sessions_review(void);
