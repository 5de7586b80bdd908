/* The core asks for the server's certificates before each handshake, on a thread of its own. */
#include <pthread.h>

#include "gateway/rpc/core.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static grpc_ssl_server_certificate_config *unfetched[2]; /* for each listener */

void
rpc_server_set_certificates(const char *chain, const char *key, const char *client_ca)
{
    grpc_ssl_pem_key_cert_pair pair = { key, chain };

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT(unfetched); i++) {
        grpc_ssl_server_certificate_config_destroy(unfetched[i]);
        unfetched[i] = grpc_ssl_server_certificate_config_create(client_ca, &pair, 1);
    }
    pthread_mutex_unlock(&lock);
}

/* Each listener must first be told NEW. */
static grpc_ssl_certificate_config_reload_status
fetch(void *context, grpc_ssl_server_certificate_config **config)
{
    grpc_ssl_server_certificate_config **own = context;

    pthread_mutex_lock(&lock);
    *config = take_pointer(own);
    pthread_mutex_unlock(&lock);

    return *config != NULL ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                           : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

grpc_server_credentials *
certificates_for_listener(bool for_tokens)
{
    grpc_ssl_client_certificate_request_type demand =
        for_tokens ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                   : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;

    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(demand, fetch,
                                                                        &unfetched[for_tokens]));
}
