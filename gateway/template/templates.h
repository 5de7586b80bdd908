/*
 * The stored templates, on the event loop. One never changes: under its name there may later be
 * another, with a new id. A record is good until the caller returns to the loop.
 */
#pragma once

#include "gateway/store/collection.h"
#include "nacre/template_records.pb-c.h"

#define TEMPLATES_MAX 1000
#define TEMPLATE_MAX_SIZE (256 * KIB)

/* Blocks: for start-up. */
int templates_load(struct error *);

/* NULL if there is none. The second says so. */
const SandboxWorkloadTemplate *template_get(const char *workspace, const char *name);
const SandboxWorkloadTemplate *template_find(const char *workspace, const char *name,
                                             struct error *);

/* Of TemplateRecord, oldest first. A NULL workspace gives all. */
struct records templates_list(const char *workspace, struct arena *);

/* The name of the driver for its sandboxes. */
const char *template_driver(const SandboxWorkloadTemplate *);

/* Refuses a name that is taken, and one template too many. */
int templates_check_room(const char *workspace, const char *name, struct error *);

/* Refuses the deletion of a workspace that has any. */
int templates_check_vacant(const char *workspace, struct error *);

void template_add(struct transaction *, SandboxWorkloadTemplate *);
void template_remove(struct transaction *, const char *workspace, const char *name);
