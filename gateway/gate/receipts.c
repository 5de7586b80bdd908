#include "gateway/gate/receipts.h"

#include <openssl/sha.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "gateway/store/store.h"
#include "nacre/records.pb-c.h"
#include "proto/field.h"
#include "proto/messages.h"

#define MAX_REQUEST_ID 256

/* In its call's arena. */
struct pending {
    SLIST_ENTRY(pending) entry;
    struct rpc_call *call;
    const void *request;
};

struct receipt {
    TAILQ_ENTRY(receipt) entry;
    struct arena arena;
    const char *key;
    ReceiptRecord *record;

    struct pending *running; /* the first call, until it ends */
    SLIST_HEAD(, pending) retries;
    bool is_open;    /* its first write has succeeded */
    bool is_foreign; /* another gateway's came before that */
    bool refused;
};

static struct table by_key;
static TAILQ_HEAD(, receipt) finished = TAILQ_HEAD_INITIALIZER(finished); /* oldest first */
static size_t finished_bytes;

static bool
is_exec(const struct rpc_call *call)
{
    return rpc_reply_type(call) == &exec_sandbox_event__descriptor;
}

static const char *
request_id_of(const ProtobufCMessage *request)
{
    if (request->descriptor == &exec_sandbox_input__descriptor) {
        const ExecSandboxInput *input = (const ExecSandboxInput *)request;

        return input->payload_case == EXEC_SANDBOX_INPUT__PAYLOAD_START ? input->start->request_id
                                                                        : "";
    }

    const char *const *id = field_member_named(request, "request_id");
    return id == NULL ? "" : *id;
}

static void
store(struct receipt *receipt, bool keep, store_written *done)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_change change = {
        keep ? STORE_PUT : STORE_DELETE,
        {
            .kind = "receipt",
            .workspace = "",
            .name = receipt->key,
            .body = wire_pack(receipt->record, &arena),
        },
    };

    store_write(&change, 1, STORE_SURVIVES_CRASH, done, receipt);
}

static struct receipt *
add(const char *key, const ReceiptRecord *record)
{
    struct receipt *receipt = xcalloc(1, sizeof(*receipt));

    receipt->key = arena_strdup(&receipt->arena, key);
    receipt->record = wire_copy(record, &receipt->arena);
    table_put(&by_key, key, receipt);
    return receipt;
}

static void
discard(struct receipt *receipt)
{
    table_remove(&by_key, receipt->key);
    arena_free(&receipt->arena);
    free(receipt);
}

static size_t
size_of(const struct receipt *receipt)
{
    return sizeof(*receipt) + receipt->arena.size;
}

static void
file_away(struct receipt *receipt)
{
    TAILQ_INSERT_TAIL(&finished, receipt, entry);
    finished_bytes += size_of(receipt);
}

static void
discard_finished(struct receipt *receipt)
{
    TAILQ_REMOVE(&finished, receipt, entry);
    finished_bytes -= size_of(receipt);
    discard(receipt);
}

static void
expire(void)
{
    struct receipt *oldest, *next;

    TAILQ_FOREACH_SAFE(oldest, &finished, entry, next) {
        if (finished_bytes <= RECEIPTS_MAX_BYTES &&
            oldest->record->time_ms > clock_wall_ms() - (int64_t)RECEIPT_LIFETIME_MS)
            return;

        store(oldest, false, NULL);
        discard_finished(oldest);
    }
}

static void
hand_on(struct receipt *receipt)
{
    struct pending *retry = SLIST_FIRST(&receipt->retries);

    receipt->running = NULL;
    SLIST_INIT(&receipt->retries);
    if (receipt->refused)
        discard(receipt);
    else
        file_away(receipt);

    for (struct pending *next; retry != NULL; retry = next) {
        next = SLIST_NEXT(retry, entry);
        receipts_dispatch(retry->call, retry->request);
    }
}

static void
closed(void *context, UNUSED const struct error *error)
{
    struct receipt *receipt = context;

    rpc_proceed(receipt->running->call);
    hand_on(receipt);
}

static void
witness(void *context, const void *reply, const struct error *error)
{
    struct receipt *receipt = context;

    /* A command that was cut off may have done its work all the same. */
    receipt->refused =
        error != NULL && !(is_exec(receipt->running->call) &&
                           (error->code == ERROR_CANCELLED || error->code == ERROR_UNAVAILABLE));
    if (reply != NULL) {
        struct slice packed = wire_pack(reply, &receipt->arena);

        receipt->record->answered = true;
        receipt->record->reply = (ProtobufCBinaryData){ packed.size, (uint8_t *)packed.data };
    }
    store(receipt, !receipt->refused, closed);
}

static void
opened(void *context, const struct error *error)
{
    struct receipt *receipt = context;
    struct rpc_call *call = receipt->running->call;
    struct error gone;

    /* Another gateway has the same request, and the record is that one's by now. */
    if (error != NULL && receipt->is_foreign) {
        SLIST_INSERT_HEAD(&receipt->retries, receipt->running, entry);
        hand_on(receipt);
        return;
    }

    /* A handler would never hear of a cancellation, or a revocation, that came before it. */
    if (error == NULL && rpc_is_cancelled(call)) {
        error_set(&gone, ERROR_ABORTED, "the caller left before its request began");
        error = &gone;
    }

    receipt->is_open = true;
    rpc_hold_end(call, witness, receipt);
    if (error != NULL)
        rpc_fail(call, error);
    else
        rpc_method(call)->handle(call, receipt->running->request);
}

static void *
replay(struct rpc_call *call, const ReceiptRecord *record, struct error *error)
{
    if (is_exec(call))
        error_set(error, ERROR_ALREADY_EXISTS,
                  "a command with this request_id has been started before; its output is not kept");
    else if (!record->answered)
        error_set(
            error, ERROR_ABORTED,
            "the gateway restarted during the request with this request_id%s; look at what it "
            "achieved before you send it again with a new one",
            store_is_shared() ? ", or another is still at it" : "");
    else
        return wire_unpack(rpc_reply_type(call),
                           (struct slice){ record->reply.data, record->reply.len }, rpc_arena(call),
                           error);
    return NULL;
}

static void
answer_retry(struct receipt *receipt, struct pending *retry, const uint8_t *digest)
{
    ProtobufCBinaryData first = receipt->record->request_digest;
    void *reply = NULL;
    struct error error;

    if (first.len != SHA256_DIGEST_LENGTH || memcmp(first.data, digest, first.len) != 0) {
        error_invalid(&error, "request_id", "was already used for a different request");
    } else if (receipt->running != NULL && !is_exec(retry->call)) {
        SLIST_INSERT_HEAD(&receipt->retries, retry, entry);
        return;
    } else {
        reply = replay(retry->call, receipt->record, &error);
    }

    if (reply == NULL)
        rpc_fail(retry->call, &error);
    else
        rpc_reply(retry->call, reply);
}

void
receipts_dispatch(struct rpc_call *call, const void *request)
{
    const char *id = request_id_of(request);
    struct error error;

    if (text_empty(id)) {
        rpc_method(call)->handle(call, request);
        return;
    }
    if (strlen(id) > MAX_REQUEST_ID) {
        error_invalid(&error, "request_id", "longer than %d bytes", MAX_REQUEST_ID);
        rpc_fail(call, &error);
        return;
    }

    cleanup_arena struct arena arena = { .secret = true }; /* a request may hold credentials */
    const char *caller = rpc_caller(call)->name;
    const char *key = arena_printf(&arena, "%s/%zu:%s/%s", rpc_method(call)->name, strlen(caller),
                                   caller, text_escaped(&arena, id));
    struct slice packed = wire_pack(request, &arena);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(packed.data, packed.size, digest);

    struct pending *pending = arena_new(rpc_arena(call), struct pending);
    *pending = (struct pending){ .call = call, .request = request };

    expire();
    struct receipt *receipt = table_get(&by_key, key);
    if (receipt != NULL) {
        answer_retry(receipt, pending, digest);
        return;
    }

    ReceiptRecord record = RECEIPT_RECORD__INIT;
    record.request_digest = (ProtobufCBinaryData){ sizeof(digest), digest };
    record.time_ms = clock_wall_ms();
    receipt = add(key, &record);
    receipt->running = pending;
    store(receipt, true, opened);
}

static int
compare_times(const void *left, const void *right)
{
    int64_t a = (*(struct receipt *const *)left)->record->time_ms;
    int64_t b = (*(struct receipt *const *)right)->record->time_ms;

    return (a > b) - (a < b);
}

static void
follow(UNUSED void *context, const struct store_change *change)
{
    cleanup_arena struct arena arena = { 0 };
    struct receipt *receipt = table_get(&by_key, change->row.name);
    struct error ignored;
    const ReceiptRecord *record =
        change->action == STORE_DELETE
            ? NULL
            : wire_unpack(&receipt_record__descriptor, change->row.body, &arena, &ignored);

    if (receipt == NULL || receipt->running == NULL) {
        if (receipt != NULL)
            discard_finished(receipt);
        if (record != NULL)
            file_away(add(change->row.name, record));
    } else if (!receipt->is_open && record != NULL) {
        receipt->record = wire_copy(record, &receipt->arena);
        receipt->is_foreign = true;
    }
}

int
receipts_load(struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows rows;

    if (store_load("receipt", &arena, &rows, error) < 0)
        return -1;

    for (size_t i = 0; i < rows.count; i++) {
        ReceiptRecord *record =
            wire_unpack(&receipt_record__descriptor, rows.items[i].body, &arena, error);

        if (record == NULL)
            return error_wrap(error, "the database's receipt %s is damaged", rows.items[i].name);
        add(rows.items[i].name, record);
    }

    cleanup_free void **receipts = table_values(&by_key);
    qsort(receipts, by_key.count, sizeof(*receipts), compare_times);
    for (size_t i = 0; i < by_key.count; i++)
        file_away(receipts[i]);
    expire();
    store_follow("receipt", follow, NULL);
    return 0;
}
