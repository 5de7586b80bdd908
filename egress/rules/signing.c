#include "egress/rules/signing.h"

#include "base/clock.h"
#include "base/text.h"
#include "egress/rules/secrets.h"
#include "egress/rules/sigv4.h"

#define CONTENT_HASH "x-amz-content-sha256"
#define UNSIGNED "UNSIGNED-PAYLOAD"
#define UNSIGNED_CHUNKS "STREAMING-UNSIGNED-PAYLOAD-TRAILER"

/* What stands for the body in the signature: NULL for its hash. */
static int
choose_payload(const char *mode, const struct head *request, const char **payload,
               struct ruling *ruling)
{
    const char *said = fields_get(&request->fields, CONTENT_HASH);

    *payload = NULL;
    if (said != NULL && text_after(said, "STREAMING-") != NULL) {
        *payload = UNSIGNED_CHUNKS;
        if (!text_equal(said, UNSIGNED_CHUNKS))
            return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                              "a body whose chunks are each signed cannot be signed again; have "
                              "the client send it unsigned");
        if (text_equal(mode, "sigv4:body"))
            return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                              "a body in AWS's chunks cannot be signed as sigv4:body; use sigv4");
    } else if (text_equal(mode, "sigv4:no_body") ||
               (text_equal(mode, "sigv4") && said != NULL && text_equal(said, UNSIGNED))) {
        *payload = UNSIGNED;
    }
    return 0;
}

static int
find_keys(const struct url *url, struct plan *plan, struct sigv4 *signer, struct ruling *ruling)
{
    if ((signer->key_id = secrets_get("AWS_ACCESS_KEY_ID", url, plan, ruling)) == NULL ||
        (signer->key = secrets_get("AWS_SECRET_ACCESS_KEY", url, plan, ruling)) == NULL)
        return -1;
    if (secrets_exist("AWS_SESSION_TOKEN") &&
        (signer->token = secrets_get("AWS_SESSION_TOKEN", url, plan, ruling)) == NULL)
        return -1;
    return 0;
}

int
signing_apply(const NetworkEndpoint *endpoint, const struct url *url, const struct head *request,
              bool has_body, struct plan *plan, struct ruling *ruling)
{
    struct sigv4 signer = {
        .service = endpoint->signing_service,
        .region = endpoint->signing_region,
        .time_ms = clock_wall_ms(),
    };

    if (text_empty(signer.region) &&
        (signer.region = sigv4_region(&plan->arena, url->host)) == NULL)
        return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                          "%s does not show its region: set signing_region", url->host);
    if (find_keys(url, plan, &signer, ruling) < 0 ||
        choose_payload(endpoint->credential_signing, request, &signer.payload, ruling) < 0)
        return -1;

    if (signer.payload == NULL && request->upgrade == NULL && request->length != 0) {
        plan_await_body(plan, SIGNING_MAX_BODY, "set credential_signing to sigv4:no_body");
        if (!has_body)
            return 0;
    }
    sigv4_sign(&signer, &plan->head, plan->body, &plan->arena);
    return 0;
}
