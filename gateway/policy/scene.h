/* A draft as a person is shown it. Results last until the caller returns to the loop. */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "policy/proposal.h"

/* All that the security notes of that sandbox's drafts go by. */
const struct proposal_scene *scene_of(const struct sandbox *, struct arena *);

/* It changes with the draft's rule, and with nothing else. */
const char *scene_token(const PolicyChunk *, struct arena *);

/* A shallow copy, with its security notes and review token. */
PolicyChunk *scene_show(const struct proposal_scene *, const PolicyChunk *, struct arena *);
