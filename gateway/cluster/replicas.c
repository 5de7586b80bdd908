#include "gateway/cluster/replicas.h"

#include <openssl/sha.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/rpc/drain.h"
#include "gateway/rpc/relay.h"
#include "gateway/store/collection.h"

#define ROLL_INTERVAL_MS 500
#define DEAD_AFTER_MS 1500
#define FORGOTTEN_AFTER_MS 60000

/* When the database has been away, the others need time to find it again. */
#define TRUCE_MS 5000

struct presence {
    int64_t missing_since_ms; /* 0 if it answered the last roll call */
    bool is_dead;
};

static void replica_changed(const char *, const char *name, const void *before, const void *after);

static struct {
    struct collection rows;
    struct table presences; /* one for each row */

    struct arena arena;
    ReplicaRecord *own;
    void (*called)(void);
    struct timer *timer;
    int64_t truce_end_ms;
} replicas = { .rows = { "replica", &replica_record__descriptor, .changed = replica_changed } };

static void
replica_changed(UNUSED const char *workspace, const char *name, const void *before,
                const void *after)
{
    const ReplicaRecord *old = before, *new = after;

    if (new == NULL)
        free(table_remove(&replicas.presences, name));
    else if (old == NULL || old->serial != new->serial)
        free(table_put(&replicas.presences, name, xcalloc(1, sizeof(struct presence))));
}

bool
replica_is_alive(const char *name)
{
    const struct presence *presence = table_get(&replicas.presences, name);

    return presence != NULL && !presence->is_dead;
}

const ReplicaRecord *
replica_get(const char *name)
{
    return replica_is_alive(name) ? collection_get(&replicas.rows, "", name) : NULL;
}

const ReplicaDriver *
replica_driver(const ReplicaRecord *replica, const char *driver)
{
    for (size_t i = 0; i < replica->n_drivers; i++) {
        if (text_equal(replica->drivers[i]->name, driver))
            return replica->drivers[i];
    }
    return NULL;
}

const char *
replicas_choose_heir(const char *sandbox_id, const char *driver)
{
    cleanup_arena struct arena arena = { 0 };
    struct records all = collection_list(&replicas.rows, NULL, NULL, &arena);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    size_t count = 0;

    for (size_t i = 0; i < all.count; i++) {
        const ReplicaRecord *replica = all.items[i];

        if (replica_is_alive(replica->name) && !replica->leaving &&
            replica_driver(replica, driver) != NULL)
            all.items[count++] = replica;
    }
    if (count == 0)
        return NULL;

    SHA256((const uint8_t *)sandbox_id, strlen(sandbox_id), digest);
    return ((const ReplicaRecord *)all.items[(digest[0] << 8 | digest[1]) % count])->name;
}

/* A NULL record removes the row. What fails is tried again after the next roll call. */
static void
put_row(const char *name, const ReplicaRecord *record)
{
    struct transaction *transaction = transaction_begin();
    cleanup_free char *copy = xstrdup(name);

    transaction_put(transaction, &replicas.rows, "", copy, record);
    transaction_commit(transaction, NULL, NULL);
}

static void
keep_own_row(void)
{
    const ReplicaRecord *stored = collection_get(&replicas.rows, "", store_gateway());

    replicas.own->leaving = drain_has_begun();
    if (stored != NULL && stored->leaving == replicas.own->leaving)
        return;

    put_row(store_gateway(), replicas.own);
    replica_changed("", store_gateway(), NULL, replicas.own);
}

static void
note_presence(const ReplicaRecord *replica, bool has_answered)
{
    struct presence *presence = table_get(&replicas.presences, replica->name);
    int64_t now = clock_steady_ms();

    if (has_answered) {
        *presence = (struct presence){ 0 };
        (void)relay_is_ready(replica->address);
    } else if (presence->missing_since_ms == 0) {
        presence->missing_since_ms = MAX(now, replicas.truce_end_ms);
    } else if (!presence->is_dead && now - presence->missing_since_ms >= DEAD_AFTER_MS) {
        log_warn("the gateway at %s is gone", replica->address);
        presence->is_dead = true;
    } else if (now - presence->missing_since_ms >= FORGOTTEN_AFTER_MS) {
        put_row(replica->name, NULL);
    }
}

static void
call_truce(void)
{
    cleanup_free void **presences = table_values(&replicas.presences);

    replicas.truce_end_ms = clock_steady_ms() + TRUCE_MS;
    for (size_t i = 0; i < replicas.presences.count; i++)
        ((struct presence *)presences[i])->missing_since_ms = 0;
}

static void
roll_called(UNUSED void *context, struct strings present, const struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    timer_start(replicas.timer, ROLL_INTERVAL_MS);
    if (error != NULL) {
        call_truce();
        return;
    }

    keep_own_row();
    struct records all = collection_list(&replicas.rows, NULL, NULL, &arena);
    for (size_t i = 0; i < all.count; i++) {
        const ReplicaRecord *replica = all.items[i];

        if (!text_equal(replica->name, store_gateway()))
            note_presence(replica, strings_contain(&present, replica->name));
    }
    replicas.called();
}

static void
call_roll(UNUSED void *context)
{
    store_call_roll(roll_called, NULL);
}

static int
check_keys(const ReplicaRecord *own, const ReplicaRecord *other, struct error *error)
{
    const char *file = NULL;

    if (!text_equal(own->authority, other->authority))
        file = "tls/ca.pem";
    else if (!text_equal(own->provider_key, other->provider_key))
        file = "the provider key";
    else if (!text_empty(own->link_authority) && !text_empty(other->link_authority) &&
             !text_equal(own->link_authority, other->link_authority))
        file = "tls/link-ca.pem";

    if (file == NULL)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s differs from that of the gateway at %s, which runs on the same database; "
                     "copy it from there",
                     file, other->address);
}

/* The row is written first, so that of two who start together at least one sees the other. */
int
replicas_join(const ReplicaRecord *own, void (*called)(void), struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings present = { 0 };

    replicas.own = wire_copy(own, &replicas.arena);
    replicas.own->serial = collection_next_serial(&replicas.rows);

    const struct store_change entry = {
        STORE_PUT,
        { replicas.rows.kind, "", own->name, .body = wire_pack(replicas.own, &arena) },
    };
    if (store_write_now(&entry, error) < 0 || collection_load(&replicas.rows, error) < 0 ||
        store_call_roll_now(&arena, &present, error) < 0)
        return -1;

    struct records all = collection_list(&replicas.rows, NULL, NULL, &arena);
    for (size_t i = 0; i < all.count; i++) {
        const ReplicaRecord *other = all.items[i];

        if (strings_contain(&present, other->name) && check_keys(own, other, error) < 0)
            return -1;
        replica_changed("", other->name, NULL, other);
    }

    replicas.called = called;
    replicas.timer = timer_new(call_roll, NULL);
    call_roll(NULL);
    return 0;
}
