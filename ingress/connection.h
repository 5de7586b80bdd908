/* One caller's connection: its requests, one after another, and how long it may take over them. */
#pragma once

/* Takes the socket. At the limit, the connection that has waited longest for a request makes room.
 */
void connection_start(int fd);
