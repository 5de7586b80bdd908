#include "certs/certs.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/text.h"
#include "certs/credential.h"

/* Fails if the field is absent or repeated, or cannot be held whole: none of those is a name. */
static bool
read_field(const X509_NAME *subject, int field, char *text, size_t size)
{
    int index = X509_NAME_get_index_by_NID(subject, field, -1);
    unsigned char *utf8 = NULL;

    if (index < 0 || X509_NAME_get_index_by_NID(subject, field, index) >= 0)
        return false;

    const ASN1_STRING *value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
    int length = ASN1_STRING_to_UTF8(&utf8, value);
    bool whole = length > 0 && (size_t)length < size && !memchr(utf8, '\0', (size_t)length);

    if (whole) {
        memcpy(text, utf8, (size_t)length);
        text[length] = '\0';
    }
    OPENSSL_free(utf8);
    return whole;
}

static int
identify(const X509 *certificate, struct certs_identity *identity, struct error *error)
{
    struct certs_identity found = { .expires_ms = certificate_expires_ms(certificate) };
    const X509_NAME *subject = X509_get_subject_name(certificate);
    const ASN1_INTEGER *serial = X509_get0_serialNumber(certificate);
    size_t serial_size = (size_t)ASN1_STRING_length(serial);

    if (!read_field(subject, NID_commonName, found.name, sizeof(found.name)))
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the client's certificate must have one common name (CN)");
    if (2 * serial_size >= sizeof(found.serial))
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the serial number of the client's certificate is too long");

    (void)read_field(subject, NID_organizationalUnitName, found.role, sizeof(found.role));
    text_hex(found.serial, ASN1_STRING_get0_data(serial), serial_size);
    *identity = found;
    return 0;
}

int
certs_identify(const char *pem, struct certs_identity *identity, struct error *error)
{
    BIO *input = must_allocate(BIO_new_mem_buf(pem, -1));
    X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, "");
    int result = certificate != NULL
                     ? identify(certificate, identity, error)
                     : error_set(error, ERROR_UNAUTHENTICATED, "the client gave no certificate");

    X509_free(certificate);
    BIO_free(input);
    ERR_clear_error();
    return result;
}
