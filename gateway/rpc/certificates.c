/* The core asks for the server's certificates before each handshake, on a thread of its own. */
#include <pthread.h>

#include "gateway/rpc/core.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static grpc_ssl_server_certificate_config *unfetched;

void
rpc_server_set_certificates(const char *chain, const char *key, const char *client_ca)
{
    grpc_ssl_pem_key_cert_pair pair = { key, chain };

    pthread_mutex_lock(&lock);
    grpc_ssl_server_certificate_config_destroy(unfetched);
    unfetched = grpc_ssl_server_certificate_config_create(client_ca, &pair, 1);
    pthread_mutex_unlock(&lock);
}

/* Each listener must first be told NEW. There is only one. */
static grpc_ssl_certificate_config_reload_status
fetch(UNUSED void *context, grpc_ssl_server_certificate_config **config)
{
    pthread_mutex_lock(&lock);
    *config = take_pointer(&unfetched);
    pthread_mutex_unlock(&lock);

    return *config != NULL ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                           : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

grpc_server_credentials *
certificates_for_listener(void)
{
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, fetch, NULL));
}
