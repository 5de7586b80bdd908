/* VerifyAudit: walks the chain as it is stored, from its oldest record to its head. */
#include <inttypes.h>

#include "base/text.h"
#include "gateway/api/api.h"
#include "gateway/audit/chain.h"
#include "gateway/audit/reader.h"

#define MAX_PROBLEMS 20

/* More than a damaged head is worth walking for. */
#define MAX_MISSING 1000000

/* Lives in the call's arena. */
struct walk {
    struct rpc_call *call;
    const char *anchor; /* until it is found */
    struct strings problems;
    uint64_t records;

    /* The head as it was when the walk began. */
    uint64_t last;
    const char *last_hash;

    uint64_t next;
    uint64_t n_missing;                       /* right before `next` */
    char previous_hash[ROWS_HASH_DIGITS + 1]; /* empty if it is not known */
};

#define COMPLAIN(walk, ...) complain(walk, xasprintf(__VA_ARGS__))

/* Takes the text. */
static void
complain(struct walk *walk, char *problem)
{
    struct arena *arena = rpc_arena(walk->call);

    if (walk->problems.count < MAX_PROBLEMS)
        strings_add(&walk->problems, arena, arena_strdup(arena, problem));
    free(problem);
}

static void
end_gap(struct walk *walk)
{
    uint64_t first = walk->next - walk->n_missing;

    if (walk->n_missing == 1)
        COMPLAIN(walk, "record %" PRIu64 " is missing", first);
    else if (walk->n_missing > 1)
        COMPLAIN(walk, "records %" PRIu64 " to %" PRIu64 " are missing", first, walk->next - 1);
    walk->n_missing = 0;
}

static void
check_record(struct walk *walk, const AuditRecord *record)
{
    walk->records++;
    if (!text_empty(walk->previous_hash) && !text_equal(record->previous_hash, walk->previous_hash))
        COMPLAIN(walk, "record %" PRIu64 " or the one after it has been replaced", walk->next - 1);
    if (walk->next == walk->last && !text_equal(record->hash, walk->last_hash))
        COMPLAIN(walk, "record %" PRIu64 ", the last, has been replaced", walk->next);
    if (text_equal(record->hash, walk->anchor))
        walk->anchor = "";
}

static void
check_slot(struct walk *walk, const struct rows_slot *slot)
{
    if (slot->is_present)
        end_gap(walk);
    else
        walk->n_missing++;

    if (slot->record != NULL)
        check_record(walk, slot->record);
    else if (slot->is_present)
        COMPLAIN(walk, "record %" PRIu64 " has been edited", walk->next);

    text_escape(walk->previous_hash, sizeof(walk->previous_hash),
                slot->record == NULL ? "" : slot->record->hash);
    walk->next++;
}

static void
take_head(struct walk *walk, const AuditHead *head)
{
    walk->last = head->last;
    walk->last_hash = arena_strdup(rpc_arena(walk->call), head->last_hash);
    if (head->lost_after >= head->first)
        COMPLAIN(walk, "the log's head was lost, so records after %" PRIu64 " may have been too",
                 head->lost_after);
}

static void
reply(struct walk *walk)
{
    VerifyAuditResponse response = VERIFY_AUDIT_RESPONSE__INIT;

    end_gap(walk);
    if (!text_empty(walk->anchor))
        COMPLAIN(walk, "no record has the anchor's hash: the log has been rewritten or cut short, "
                       "or that record is older than those that are kept");
    if (chain_failure() != NULL)
        COMPLAIN(walk, "new records cannot be stored: %s", chain_failure()->message);

    response.problems = walk->problems.items;
    response.n_problems = walk->problems.count;
    response.records = walk->records;
    response.last_sequence = walk->last;
    response.last_hash = walk->last_hash;
    rpc_reply(walk->call, &response);
}

static void
page_read(void *context, const struct audit_page *page, const struct error *error)
{
    struct walk *walk = context;

    if (error != NULL || rpc_is_cancelled(walk->call)) {
        rpc_fail(walk->call, error != NULL ? error : &rpc_caller_gone);
        return;
    }

    if (walk->last_hash == NULL)
        take_head(walk, page->head);

    /* The records between were dropped for their age. */
    if (page->start != walk->next) {
        end_gap(walk);
        walk->next = page->start;
        walk->previous_hash[0] = '\0';
    }
    for (size_t i = 0; i < page->count && walk->next <= walk->last; i++)
        check_slot(walk, &page->slots[i]);

    if (page->count == 0 || walk->next > walk->last || walk->n_missing > MAX_MISSING)
        reply(walk);
    else
        reader_read(walk->next, page_read, walk);
}

static void
flushed(void *walk)
{
    reader_read(0, page_read, walk);
}

static int
check_anchor(const char *anchor, struct error *error)
{
    if (text_empty(anchor) || (strlen(anchor) == ROWS_HASH_DIGITS &&
                               strspn(anchor, "0123456789abcdef") == strlen(anchor)))
        return 0;
    return error_invalid(error, "anchor", "a hash is %d hexadecimal digits, in lower case",
                         ROWS_HASH_DIGITS);
}

void
api_verify_audit(struct rpc_call *call, const void *message)
{
    const VerifyAuditRequest *request = message;
    struct walk *walk = arena_new(rpc_arena(call), struct walk);
    struct error error;

    *walk = (struct walk){ .call = call, .anchor = request->anchor };
    if (chain_check_kept(&error) < 0 || check_anchor(request->anchor, &error) < 0)
        rpc_fail(call, &error);
    else
        chain_flush(flushed, walk);
}
