/* The images of an engine. */
#pragma once

#include "drivers/engine/api.h"
#include "drivers/image/credentials.h"

#define IMAGE_PROGRESS_MS 500 /* the least time between two reports of a pull */
#define IMAGE_MAX_LAYERS 256  /* that a report counts */

/* Pulls as the policy says, checks that the image can run here, and returns its description. */
json_t *engine_image_get(struct engine_client *, const char *name, struct error *);

/* Succeeds for a reference or an image's id. */
int engine_image_check_name(struct arena *, const char *name, struct error *);

/* A login as engines take it, and a header that carries one or a map of them. */
json_t *engine_image_login(const struct credentials *, const char *registry);
const char *engine_image_login_header(struct arena *, const char *name, const json_t *value);
