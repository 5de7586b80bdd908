/* inference.local: a request for the OpenAI or Anthropic API becomes one for the operator's route.
 */
#pragma once

#include "egress/rules/judge.h"

#define INFERENCE_HOST "inference.local"
#define INFERENCE_MAX_BODY (32 * MIB)

/* Aims the plan at the route, with its key and none of the caller's. There must be a route. */
int inference_plan(const struct url *, const struct head *request, struct plan *, struct ruling *);

/* Makes `model` the only model that a JSON object names. Every other member stays byte for byte. */
int inference_set_model(struct buffer *body, const char *model, struct ruling *);

/* How long the answer may take to begin. */
int64_t inference_timeout_ms(void);

/* Appends an error as a server-sent event, which the clients of both APIs raise. */
void inference_write_error_event(struct buffer *, const struct ruling *);
