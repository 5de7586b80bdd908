#include "gateway/cluster/cluster.h"

#include <openssl/sha.h>

#include "base/file.h"
#include "base/host.h"
#include "base/random.h"
#include "base/text.h"
#include "certs/credential.h"
#include "gateway/cluster/replicas.h"
#include "gateway/driver/drivers.h"
#include "gateway/provider/provider.h"
#include "proto/wire.h"

#define NAME_DIGITS (STORE_GATEWAY_SIZE - 1)

static const char *
load_name(const char *path, struct arena *arena, struct error *error)
{
    uint8_t random[NAME_DIGITS / 2];
    char fresh[STORE_GATEWAY_SIZE];

    random_bytes(random, sizeof(random));
    text_hex(fresh, random, sizeof(random));
    if (access(path, F_OK) < 0 && file_replace(path, fresh, NAME_DIGITS, 0600, error) < 0)
        return NULL;

    const char *text = file_read_text(AT_FDCWD, path, KIB, arena, error);
    if (text == NULL)
        return NULL;

    text = text_unmarked(text);
    if (strspn(text, "0123456789abcdef") == NAME_DIGITS)
        return arena_copy(arena, text, NAME_DIGITS);

    error_set(error, ERROR_DATA_LOSS, "%s is damaged: it should hold %d hexadecimal digits", path,
              NAME_DIGITS);
    return NULL;
}

int
cluster_open_store(const struct gateway_config *config, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *name =
        load_name(arena_printf(&arena, "%s/replica", config->state_folder), &arena, error);

    return name == NULL ? -1 : store_open_as(config->db_url, name, error);
}

static const char *
fingerprint_authority(const char *state_folder, const char *file, struct arena *arena,
                      struct error *error)
{
    cleanup_credential struct credential authority = { 0 };
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char *digits = arena_alloc(arena, 2 * sizeof(digest) + 1, 1);

    if (credential_read(&authority, arena_printf(arena, "%s/tls/%s", state_folder, file), NULL,
                        error) < 0)
        return NULL;

    const char *pem = credential_chain_pem(&authority, arena);
    SHA256((const uint8_t *)pem, strlen(pem), digest);
    text_hex(digits, digest, sizeof(digest));
    return digits;
}

static int
add_drivers(ReplicaRecord *own, const char *state_folder, struct arena *arena, struct error *error)
{
    own->drivers = arena_alloc(arena, drivers_count(), sizeof(ReplicaDriver *));

    for (size_t i = 0; i < drivers_count(); i++) {
        const struct driver *driver = drivers_at(i);
        ReplicaDriver *entry = wire_new(arena, &replica_driver__descriptor);

        if (!driver->type->is_remote)
            continue;

        entry->name = driver->type->name;
        own->drivers[own->n_drivers++] = entry;
        if (driver->link_address == NULL)
            continue;

        entry->link_address = driver->link_address;
        own->link_authority = fingerprint_authority(state_folder, "link-ca.pem", arena, error);
        if (own->link_authority == NULL)
            return -1;
    }
    return 0;
}

static const char *
own_host(const struct gateway_config *config, struct arena *arena, struct error *error)
{
    if (config->peer_host == NULL)
        return host_is_any(config->bind_address) ? store_own_address() : config->bind_address;

    const char *host = host_canonical(arena, config->peer_host, error);
    if (host == NULL)
        error_wrap(error, "--peer-host");
    return host;
}

int
cluster_join(const struct gateway_config *config, int port, void (*called)(void),
             struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    ReplicaRecord own = REPLICA_RECORD__INIT;

    if (!store_is_shared())
        return 0;

    const char *host = own_host(config, &arena, error);
    if (host == NULL)
        return -1;

    own.name = store_gateway();
    own.address = host_with_port(&arena, host, port);
    own.provider_key = providers_key_fingerprint(&arena);
    own.authority = fingerprint_authority(config->state_folder, "ca.pem", &arena, error);
    if (own.authority == NULL || add_drivers(&own, config->state_folder, &arena, error) < 0)
        return -1;
    return replicas_join(&own, called, error);
}
