/* What a sandbox's spec may say, and what it comes to for a driver and for a supervisor. Pure. */
#pragma once

#include "drivers/driver.h"
#include "nacre/link.pb-c.h"
#include "nacre/records.pb-c.h"
#include "proto/map.h"

/* Refuses a spec that is malformed, or that asks for anything we would not enforce. */
int spec_check(const SandboxSpec *, struct error *);

/* Refuses a staged image's name: only its token leads to it, and only in its workspace. */
int spec_check_unstaged(const char *field, const char *image, struct error *);

/* Fills in the image and the limits. The image points into the spec. */
int spec_place(const SandboxSpec *, struct driver_sandbox *, struct error *);

/* Its marks are the labels, annotations and runtime class for its container or pod. */
int spec_check_marks(const SandboxSpec *, bool is_admin, struct error *);
void spec_place_marks(const SandboxSpec *, struct driver_sandbox *, struct arena *);

/* The policy that the record's sandbox starts under, given what its image has. */
SandboxPolicy *spec_choose_policy(const SandboxRecord *, const Link__Hello *, struct arena *,
                                  struct error *);

/* The orders for a new supervisor. The record has its policy. They point into the arguments. */
Link__Configure *spec_configure(const SandboxRecord *, const struct driver_link *image,
                                struct arena *);

/* Checks of what reaches execve, for a sandbox's spec and for each exec. `field` is for the error.
 */
int spec_check_command(const char *field, const char *const *command, size_t count, struct error *);
int spec_check_environment(const char *field, struct map_entry *const *, size_t count,
                           struct error *);

/* Adds NAME=VALUE for each entry. */
void spec_add_environment(struct strings *, struct arena *, struct map_entry *const *,
                          size_t count);

/* The sandbox's own variables, as NAME=VALUE. */
struct strings spec_environment(const SandboxSpec *, struct arena *);

/* Its command is empty if there is none. */
Link__Exec *spec_main_process(const SandboxSpec *, struct arena *);
