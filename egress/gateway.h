/* The channel to the gateway (proto/nacre/egress.proto). The process ends when it closes. */
#pragma once

#include "base/frame.h"
#include "egress/rules/ruling.h"
#include "nacre/egress.pb-c.h"

/* The message lasts until `received` returns. Descriptors that it does not take are closed. */
void gateway_open(int fd, void (*received)(const Egress__Down *, struct frame_fds *));

void gateway_send(const Egress__Up *);

/* Sends a Decision, or only counts it if there have been too many of late. */
void gateway_report(const struct subject *, const struct ruling *);
