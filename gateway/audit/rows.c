#include "gateway/audit/rows.h"

#include <inttypes.h>
#include <openssl/sha.h>

#include "base/text.h"
#include "proto/record.h"
#include "proto/wire.h"

/* The fields of an AuditRecord that give it its place. */
enum {
    FIELD_SEQUENCE = 1,
    FIELD_PREVIOUS_HASH = 2
};

char *
rows_name(uint64_t sequence, struct arena *arena)
{
    return arena_printf(arena, "%020" PRIu64, sequence);
}

char *
rows_page_prefix(uint64_t sequence, struct arena *arena)
{
    return arena_printf(arena, "%018" PRIu64, sequence / ROWS_PAGE_SIZE);
}

static char *
in_hex(const uint8_t *digest, struct arena *arena)
{
    char *digits = arena_alloc(arena, ROWS_HASH_DIGITS + 1, 1);

    text_hex(digits, digest, SHA256_DIGEST_LENGTH);
    return digits;
}

AuditLink *
rows_link(struct slice record, AuditHead *head, struct arena *arena)
{
    cleanup_buffer struct buffer placed = { 0 };
    AuditLink *link = wire_new(arena, &audit_link__descriptor);
    uint8_t *digest = arena_alloc(arena, SHA256_DIGEST_LENGTH, 1);

    record_write_integer(&placed, FIELD_SEQUENCE, ++head->last);
    if (!text_empty(head->last_hash))
        record_write_text(&placed, FIELD_PREVIOUS_HASH, head->last_hash);
    buffer_append(&placed, record.data, record.size);

    head->last_hash = in_hex(SHA256(placed.data, placed.size, digest), arena);
    link->record =
        (ProtobufCBinaryData){ placed.size, arena_copy(arena, placed.data, placed.size) };
    link->hash = (ProtobufCBinaryData){ SHA256_DIGEST_LENGTH, digest };
    return link;
}

static AuditRecord *
read_link(const AuditLink *link, struct arena *arena)
{
    struct slice packed = { link->record.data, link->record.len };
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct error ignored;

    SHA256(packed.data, packed.size, digest);
    if (link->hash.len != sizeof(digest) || memcmp(link->hash.data, digest, sizeof(digest)) != 0)
        return NULL;

    AuditRecord *record = wire_unpack(&audit_record__descriptor, packed, arena, &ignored);
    if (record != NULL)
        record->hash = in_hex(digest, arena);
    return record;
}

static uint64_t
first_of(const struct store_row *stored)
{
    return MAX(1, MIN(strtoull(stored->name, NULL, 10), INT64_MAX / 2));
}

void
rows_read(const struct store_row *stored, uint64_t start, size_t count, struct rows_slot *slots,
          struct arena *arena)
{
    struct error ignored;
    const AuditRow *row = wire_unpack(&audit_row__descriptor, stored->body, arena, &ignored);
    uint64_t sequence = first_of(stored);

    for (size_t i = 0; row != NULL && i < row->n_links; i++, sequence++) {
        AuditRecord *record = read_link(row->links[i], arena);

        /* So that one that was taken out of a row does not cast doubt on those behind it. */
        if (record != NULL)
            sequence = record->sequence;
        if (sequence >= start && sequence - start < count)
            slots[sequence - start] = (struct rows_slot){ true, record };
    }
}

AuditHead *
rows_read_head(struct store_rows rows, struct arena *arena)
{
    AuditHead *head = NULL;
    struct error ignored;

    if (rows.count > 0)
        head = wire_unpack(&audit_head__descriptor, rows.items[0].body, arena, &ignored);
    if (head == NULL || head->first == 0 || head->first - 1 > head->last || head->last > INT64_MAX)
        return NULL;
    return head;
}

AuditHead *
rows_restore_head(struct store_rows rows, struct arena *arena)
{
    AuditHead *head = wire_new(arena, &audit_head__descriptor);
    struct rows_slot slots[ROWS_PAGE_SIZE] = { 0 };

    head->first = 1;
    if (rows.count == 0)
        return head;

    const struct store_row *last = &rows.items[rows.count - 1];
    uint64_t start = head->last = first_of(last);

    head->first = MIN(first_of(&rows.items[0]), start);
    rows_read(last, start, COUNT(slots), slots, arena);
    for (size_t i = 0; i < COUNT(slots); i++) {
        if (slots[i].is_present) {
            head->last = start + i;
            head->last_hash = slots[i].record == NULL ? "" : slots[i].record->hash;
        }
    }
    head->lost_after = head->last;
    return head;
}
