#include "config/unread.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "config/folders.h"
#include "config/lacking.h"
#include "config/settings.h"

/* All but the first are the clients', which often share the gateway's shell. */
static const char *const other_variables[] = {
    "OPENSHELL_GATEWAY_CONFIG",
    "OPENSHELL_GATEWAY",
    "OPENSHELL_GATEWAY_ENDPOINT",
    "OPENSHELL_GATEWAY_INSECURE",
    "OPENSHELL_LIFECYCLE_TIMEOUT",
    "OPENSHELL_NO_BROWSER",
    "OPENSHELL_PROVISION_TIMEOUT",
    "OPENSHELL_OIDC_CLIENT_SECRET",
    "OPENSHELL_SANDBOX_POLICY",
    "OPENSHELL_SSH_LOG_LEVEL",
    "OPENSHELL_THEME",
    "OPENSHELL_WORKSPACE",
    "OPENSHELL_COMMUNITY_REGISTRY",
};

/* OpenShell's packages and containers set these, so they do not stop the start. */
static const char *const advice[][2] = {
    { "OPENSHELL_LOCAL_TLS_DIR",
      "name that folder's files with --tls-cert, --tls-key and --tls-client-ca" },
    { "OPENSHELL_GATEWAY_CREDENTIAL_KEY_ENCRYPTION_KEY",
      "the key for providers' secrets is a file: see --provider-key" },
    { "OPENSHELL_GRPC_ENDPOINT", LACKING_CALLBACK },
    { "OPENSHELL_PODMAN_HOST_GATEWAY_IP", LACKING_CALLBACK },
    { "OPENSHELL_PODMAN_SOCKET", LACKING_PODMAN_SOCKET },
    { "OPENSHELL_PODMAN_USERNS", LACKING_USER_MAPS },
    { "OPENSHELL_DOCKER_SUPERVISOR_BIN", LACKING_SUPERVISOR },
    { "OPENSHELL_SANDBOX_RUNTIME_IMAGE", LACKING_SUPERVISOR },
};

static const char *
advice_for(const char *variable)
{
    for (size_t i = 0; i < COUNT(advice); i++) {
        if (text_equal(variable, advice[i][0]))
            return advice[i][1];
    }
    return "it is not a setting of this gateway";
}

static bool
is_known(const char *variable)
{
    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++) {
        if (text_equal(variable, setting->flag.variable))
            return true;
    }
    for (size_t i = 0; i < COUNT(other_variables); i++) {
        if (text_equal(variable, other_variables[i]))
            return true;
    }
    return lacking_knows(variable);
}

void
unread_warn(const struct gateway_config *config)
{
    cleanup_arena struct arena scratch = { 0 };
    struct error ignored;

    for (char **entry = environ; *entry != NULL; entry++) {
        const char *name = arena_copy(&scratch, *entry, strcspn(*entry, "="));

        if (text_after(name, "OPENSHELL_") != NULL && !text_empty(getenv(name)) && !is_known(name))
            log_warn("%s has no effect: %s", name, advice_for(name));
    }

    const char *folder = config->has_file ? NULL : folders_config(&scratch, &ignored);
    const char *path = folder == NULL ? NULL : arena_printf(&scratch, "%s/gateway.toml", folder);
    if (path != NULL && access(path, F_OK) == 0)
        log_warn("%s is not read; see openshell-gateway import-config --help", path);
}
