/*
 * A sandbox's restart policy. A restart is a stop and then a start, so nothing of one run is left
 * in the next. When it is due is stored with the stop, and so outlasts the gateway.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* For a main process that has just exited: notes in the record that a restart is due, if one is. */
void restart_plan(struct sandbox *);

/* Whether the sandbox is on its way to a restart, or through one. */
bool restart_is_planned(const SandboxRecord *);

/* For a sandbox that has stopped with a restart planned: starts it when that is due. */
void restart_await(struct sandbox *);

/* The store has refused a restart's stop or start: counts that as a restart, and asks again. */
void restart_postpone(struct sandbox *, Intent refused);

/* Forgets the plan, because the sandbox runs again or because a caller has other wishes. */
void restart_forget(SandboxRecord *);

/* The pause before the restart of that number, counted from 1. */
uint64_t restart_pause_ms(uint32_t count);
