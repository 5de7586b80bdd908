/*
 * The supervisor's end of the link (proto/nacre/link.proto). There is one connection at a time,
 * from outside our pid namespace. A new one replaces it, and losing it releases every stream.
 */
#pragma once

/* Takes the socket, which does not block. `folder` holds its name in the sandbox, or is NULL. */
void link_listen(int listener, const char *folder);
