/*
 * What the supervisor does with the gateway's messages (proto/nacre/link.proto). It greets each
 * connection with the state of the sandbox, and losing one releases every stream.
 */
#pragma once

/* Takes the link's listener (link.h). `folder` holds its name in the sandbox, or is NULL. */
void requests_serve(int listener, const char *folder);
