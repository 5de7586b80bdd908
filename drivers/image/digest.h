/* Checking bytes against a digest such as sha256:..., which reference_is_digest has accepted. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define DIGEST_TEXT_SIZE (sizeof("sha512:") + 128)

struct digest {
    const char *algorithm;
    struct evp_md_ctx_st *state;
};

#define cleanup_digest CLEANUP(digest_free)

/* Uses the algorithm of `like`, or SHA-256 for NULL. */
struct digest digest_start(const char *like);
void digest_add(struct digest *, const void *data, size_t size);
void digest_free(struct digest *);

/* Either of these ends the digest. A mismatch is DATA_LOSS. */
void digest_finish(struct digest *, char text[DIGEST_TEXT_SIZE]);
int digest_verify(struct digest *, const char *expected, struct error *);
