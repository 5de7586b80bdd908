#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "certs/certs.h"
#include "certs/issue.h"
#include "tests/unit/unit.h"

static struct arena arena;
static struct certs_request request;
static struct certs certs;
static struct error error;

static const char *
path_of(const char *file)
{
    return arena_printf(&arena, "%s/%s", request.state_folder, file);
}

static int
prepare(void)
{
    return certs_prepare(&certs, &arena, &request, &error);
}

static void
start(void)
{
    arena_free(&arena);
    log_set_level(LOG_LEVEL_ERROR);
    request = (struct certs_request){
        .lifetime_ms = 730 * CERTS_DAY_MS,
        .state_folder = arena_strdup(&arena, unit_folder()),
        .bind_address = "127.0.0.1",
    };
    CU_ASSERT_EQUAL_FATAL(prepare(), 0);
}

static X509 *
decode(const char *pem)
{
    BIO *input = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, NULL);

    BIO_free(input);
    return certificate;
}

static bool
verifies_strictly(const char *leaf_pem, int purpose, const char *host)
{
    X509 *leaf = decode(leaf_pem), *root = decode(certs.server_root);
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *check = X509_STORE_CTX_new();

    X509_STORE_add_cert(store, root);
    X509_STORE_set_flags(store, X509_V_FLAG_X509_STRICT);
    X509_STORE_set_purpose(store, purpose);
    X509_VERIFY_PARAM_set1_host(X509_STORE_get0_param(store), host, 0);
    bool verified = X509_STORE_CTX_init(check, store, leaf, NULL) && X509_verify_cert(check) == 1;

    X509_STORE_CTX_free(check);
    X509_STORE_free(store);
    X509_free(root);
    X509_free(leaf);
    return verified;
}

/* Writes a server's certificate for gw.test and its key, signed by the gateway's CA. */
static const char *
write_server(const char *file, int days)
{
    cleanup_credential struct credential authority = { 0 }, server = { 0 };
    struct certificate_profile profile = {
        .use = CERTIFICATE_SERVER,
        .name = "test",
        .lifetime_ms = days * CERTS_DAY_MS,
    };
    const char *ca = path_of("tls/ca.pem");

    strings_add(&profile.hosts, &arena, "gw.test");
    CU_ASSERT_EQUAL_FATAL(credential_read(&authority, ca, ca, &error), 0);
    CU_ASSERT_EQUAL_FATAL(issue_credential(&server, &profile, &authority, &error), 0);
    CU_ASSERT_EQUAL(credential_write(&server, path_of(file), &error), 0);
    return path_of(file);
}

static void
expect_refusal(const char *path, const char *cause)
{
    CU_ASSERT_EQUAL(prepare(), -1);
    ASSERT_CONTAINS(error.message, path);
    ASSERT_CONTAINS(error.message, cause);
}

TEST(a_first_start_makes_strict_certificates_for_one_purpose_each)
{
    struct certs_identity identity;
    struct stat status;

    start();
    CU_ASSERT(verifies_strictly(certs.server_chain, X509_PURPOSE_SSL_SERVER, "localhost"));
    CU_ASSERT(verifies_strictly(certs.local_certificate, X509_PURPOSE_SSL_CLIENT, NULL));
    CU_ASSERT(!verifies_strictly(certs.server_chain, X509_PURPOSE_SSL_CLIENT, NULL));
    CU_ASSERT(stat(path_of("tls/ca.pem"), &status) == 0 && (status.st_mode & 0777) == 0600);
    ASSERT_TEXT(certs.local_host, "127.0.0.1");

    CU_ASSERT_EQUAL(certs_identify(certs.local_certificate, &identity, &error), 0);
    ASSERT_TEXT(identity.name, "admin");
    ASSERT_TEXT(identity.role, CERTS_ROLE_ADMIN);
    CU_ASSERT(strlen(identity.serial) == 32 && identity.expires_ms > clock_wall_ms());
    CU_ASSERT_EQUAL(certs_identify("junk", &identity, &error), -1);
}

TEST(a_later_start_keeps_everything_and_a_new_name_keeps_the_ca)
{
    start();
    struct certs first = certs;
    CU_ASSERT_EQUAL(prepare(), 0);
    ASSERT_TEXT(certs.server_chain, first.server_chain);

    strings_add(&request.server_sans, &arena, "*.gw.test");
    CU_ASSERT_EQUAL(prepare(), 0);
    CU_ASSERT(verifies_strictly(certs.server_chain, X509_PURPOSE_SSL_SERVER, "a.gw.test"));
    ASSERT_TEXT(certs.client_ca, first.client_ca);
    ASSERT_TEXT(certs.local_certificate, first.local_certificate);
}

TEST(a_leaf_near_its_end_or_of_a_lost_ca_is_replaced)
{
    struct certs_identity identity;

    start();
    write_server("tls/admin.pem", 10);
    CU_ASSERT(prepare() == 0 && certs_identify(certs.local_certificate, &identity, &error) == 0);
    CU_ASSERT(identity.expires_ms > clock_wall_ms() + 365 * CERTS_DAY_MS);

    CU_ASSERT(unlink(path_of("tls/ca.pem")) == 0 && prepare() == 0);
    CU_ASSERT(verifies_strictly(certs.server_chain, X509_PURPOSE_SSL_SERVER, "localhost"));
}

TEST(a_new_ca_certifies_none_of_the_old_keys)
{
    start();
    struct certs first = certs;

    CU_ASSERT(unlink(path_of("tls/ca.pem")) == 0 && prepare() == 0);
    CU_ASSERT(!text_equal(certs.server_key, first.server_key));
    CU_ASSERT(!text_equal(certs.local_key, first.local_key));
}

TEST(a_damaged_leaf_is_replaced_but_a_damaged_ca_is_not)
{
    start();
    CU_ASSERT(truncate(path_of("tls/server.pem"), 100) == 0 && prepare() == 0);
    CU_ASSERT_EQUAL(truncate(path_of("tls/ca.pem"), 100), 0);
    expect_refusal(path_of("tls/ca.pem"), "restore this CA");
}

TEST(a_supplied_certificate_is_registered_only_if_clients_could_accept_it)
{
    start();
    const char *ca = certs.server_root;
    request.tls_cert = request.tls_key = write_server("s.pem", 10);
    request.bind_address = "0.0.0.0";
    CU_ASSERT(prepare() == 0 && certs.local_host == NULL);

    request.tls_client_ca = path_of("tls/ca.pem");
    CU_ASSERT_EQUAL(prepare(), 0);
    ASSERT_TEXT(certs.local_host, "gw.test");
    ASSERT_TEXT(certs.server_root, ca);

    request.bind_address = "127.0.0.1";
    CU_ASSERT(prepare() == 0 && certs.local_host == NULL);
}

TEST(each_fault_of_a_supplied_file_is_named_with_its_path)
{
    start();
    request.tls_cert = request.tls_key = path_of("absent");
    expect_refusal(request.tls_cert, "cannot read");
    request.tls_cert = "/dev/null";
    expect_refusal(request.tls_cert, "holds no PEM certificate");
    request.tls_cert = request.tls_key = write_server("old.pem", -1);
    expect_refusal(request.tls_cert, "expired");
    request.tls_cert = request.tls_key = path_of("tls/admin.pem");
    expect_refusal(request.tls_cert, "not for a server");
    request.tls_cert = write_server("s.pem", 10);
    expect_refusal(request.tls_key, "is not the key of");
    request.tls_key = request.tls_client_ca = request.tls_cert;
    expect_refusal(request.tls_client_ca, "holds no CA");

    EVP_PKEY *key = EVP_EC_gen("P-256");
    BIO *file = BIO_new_file(request.tls_key = path_of("locked.key"), "w");
    CU_ASSERT(PEM_write_bio_PrivateKey(file, key, EVP_aes_128_cbc(), NULL, 0, NULL, "secret"));
    BIO_free(file);
    EVP_PKEY_free(key);
    expect_refusal(request.tls_key, "is encrypted");
}
