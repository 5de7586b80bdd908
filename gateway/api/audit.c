/* ReadAudit: the log, a page at a time and no faster than the caller takes it. */
#include "base/text.h"
#include "gateway/api/api.h"
#include "gateway/audit/chain.h"
#include "gateway/audit/reader.h"
#include "proto/time.h"

/* Lives in the call's arena. */
struct reading {
    LIST_ENTRY(reading) entry;
    struct rpc_call *call;
    const ReadAuditRequest *request;
    uint64_t next;
    uint64_t last; /* unless it follows: the log's end when it began */

    bool is_busy;
    bool has_more; /* or may have */
};

static LIST_HEAD(, reading) readings;

static reader_done page_read;

static void
end(struct reading *reading, const struct error *error)
{
    LIST_REMOVE(reading, entry);
    if (error == NULL)
        rpc_finish(reading->call);
    else
        rpc_fail(reading->call, error);
}

static void
advance(void *context)
{
    struct reading *reading = context;

    if (reading->is_busy)
        return;

    if (rpc_is_cancelled(reading->call)) {
        end(reading, &rpc_caller_gone);
    } else if (reading->has_more && !rpc_is_congested(reading->call)) {
        reading->is_busy = true;
        reading->has_more = false;
        reader_read(reading->next, page_read, reading);
    }
}

static bool
is_wanted(const ReadAuditRequest *request, const AuditRecord *record)
{
    int64_t ended_ms = timestamp_to_ms(record->time) + (int64_t)record->duration_ms;

    return ended_ms >= timestamp_to_ms(request->since_time) &&
           (text_empty(request->sandbox) || text_equal(request->sandbox, record->sandbox) ||
            text_equal(request->sandbox, record->sandbox_id));
}

static void
send_page(struct reading *reading, const struct audit_page *page)
{
    AuditRecord *records[ROWS_PAGE_SIZE];
    ReadAuditResponse reply = READ_AUDIT_RESPONSE__INIT;

    reply.records = records;
    for (size_t i = 0; i < page->count; i++) {
        AuditRecord *record = page->slots[i].record;

        if (record == NULL)
            reply.damaged++;
        else if (is_wanted(reading->request, record))
            records[reply.n_records++] = record;
    }
    if (reply.n_records > 0 || reply.damaged > 0)
        rpc_send(reading->call, &reply);
}

static void
page_read(void *context, const struct audit_page *page, const struct error *error)
{
    struct reading *reading = context;

    reading->is_busy = false;
    if (error != NULL) {
        end(reading, error);
        return;
    }

    send_page(reading, page);
    reading->next = page->start + page->count;
    reading->last = MIN(reading->last, page->head->last);
    reading->has_more = reading->has_more || reading->next <= page->head->last;

    if (!reading->request->follow && reading->next > reading->last)
        end(reading, NULL);
    else
        advance(reading);
}

static void
log_grown(void)
{
    struct reading *reading, *next;

    for (reading = LIST_FIRST(&readings); reading != NULL; reading = next) {
        next = LIST_NEXT(reading, entry);
        reading->has_more = true;
        advance(reading);
    }
}

static void
flushed(void *context)
{
    struct reading *reading = context;

    reading->is_busy = false;
    advance(reading);
}

void
api_read_audit(struct rpc_call *call, const void *request)
{
    static const struct rpc_events events = { .cancelled = advance, .drained = advance };
    struct reading *reading = arena_new(rpc_arena(call), struct reading);
    struct error error;

    if (chain_check_kept(&error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    *reading = (struct reading){
        .call = call,
        .request = request,
        .last = UINT64_MAX,
        .is_busy = true,
        .has_more = true,
    };
    LIST_INSERT_HEAD(&readings, reading, entry);
    rpc_attend(call, &events, reading);
    chain_watch(log_grown);
    chain_flush(flushed, reading);
}
