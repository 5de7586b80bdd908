#include "gateway/egress/operator.h"

#include "base/text.h"
#include "proto/wire.h"

static uint32_t idle_ms;

void
operator_set_idle_seconds(uint32_t seconds)
{
    idle_ms = seconds * 1000;
}

/* As in curl, the lower-case spelling wins. */
static const char *
variable(const char *lower, const char *upper)
{
    const char *value = text_empty(getenv(lower)) ? getenv(upper) : getenv(lower);

    return value == NULL ? "" : value;
}

void
operator_configure(Egress__Configure *configure, struct arena *arena)
{
    Egress__Operator *chosen = wire_new(arena, &egress__operator__descriptor);

    chosen->https_proxy = variable("https_proxy", "HTTPS_PROXY");
    chosen->http_proxy = variable("http_proxy", "HTTP_PROXY");
    chosen->no_proxy = variable("no_proxy", "NO_PROXY");
    chosen->ssl_cert_file = variable("ssl_cert_file", "SSL_CERT_FILE");
    chosen->ssl_cert_dir = variable("ssl_cert_dir", "SSL_CERT_DIR");

    configure->operator_ = chosen;
    configure->idle_ms = idle_ms;
}
