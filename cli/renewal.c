#include "cli/renewal.h"

#include "base/text.h"
#include "certs/certs.h"
#include "certs/issue.h"
#include "cli/output.h"

const CertificateResponse *
renewal_request(struct context *context, struct method method, const EVP_PKEY *key,
                struct error *error)
{
    CertificateRequest request = CERTIFICATE_REQUEST__INIT;
    struct slice der = public_key_pack(key, &context->arena);

    request.public_key = (ProtobufCBinaryData){ der.size, (uint8_t *)der.data };
    const CertificateResponse *response = context_call(context, method, &request, error);
    if (response != NULL && response->client == NULL) {
        error_set(error, ERROR_INTERNAL, "the gateway's answer names no client");
        return NULL;
    }
    return response;
}

const ClientInfo *
renewal_run(struct context *context, struct error *error)
{
    cleanup_credential struct credential old = { 0 };
    cleanup_credential struct credential renewed = { 0 };
    struct registration stored;

    /* Read afresh, since the context's may have an address from the command line. */
    if (context_connect(context, error) == NULL ||
        registry_find(&context->arena, context->gateway.name, &stored, error) < 0 ||
        credential_parse(&old, context->gateway.certificate, context->gateway.key, error) < 0)
        return NULL;

    const CertificateResponse *response =
        renewal_request(context, CLIENTS(RenewClient, certificate_response), old.key, error);
    if (response == NULL ||
        credential_parse(&renewed, response->certificate, context->gateway.key, error) < 0)
        return NULL;

    stored.certificate = response->certificate;
    stored.key = context->gateway.key;
    return registry_write(&stored, error) < 0 ? NULL : response->client;
}

static bool
is_due(const char *pem)
{
    cleanup_credential struct credential credential = { 0 };
    struct certs_identity identity;
    struct error ignored;

    return credential_parse(&credential, pem, NULL, &ignored) == 0 &&
           certificate_is_past_half_life(credential_leaf(&credential)) &&
           certs_identify(pem, &identity, &ignored) == 0 &&
           text_after(identity.role, CERTS_ROLE_ENROLLED) != NULL;
}

void
renewal_run_if_due(struct context *context)
{
    struct error error;

    if (!context->gateway.is_remote || !is_due(context->gateway.certificate) ||
        renewal_run(context, &error) != NULL)
        return;

    /* The command's own call is about to fail for the same reason. */
    if (error.code != ERROR_UNAUTHENTICATED && error.code != ERROR_UNAVAILABLE)
        output_warning("cannot renew your certificate: %s", error.message);
}
