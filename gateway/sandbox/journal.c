#include "gateway/sandbox/journal.h"

#include <assert.h>

#include "proto/wire.h"

/* Packed, which takes a fraction of the memory. */
struct journal_entry {
    size_t size;
    uint8_t data[];
};

static struct journal_entry **
place_of(const struct journal *journal, uint64_t number)
{
    return &journal->ring[number % journal->capacity];
}

static void
drop_oldest(struct journal *journal)
{
    struct journal_entry *entry = *place_of(journal, journal->first++);

    journal->bytes -= entry->size;
    free(entry);
}

static void
grow(struct journal *journal)
{
    struct journal old = *journal;

    journal->capacity = MAX(8, 2 * old.capacity);
    journal->ring = xcalloc(journal->capacity, sizeof(struct journal_entry *));
    for (uint64_t number = old.first; number < old.next; number++)
        *place_of(journal, number) = *place_of(&old, number);
    free(old.ring);
}

void
journal_add(struct journal *journal, const SandboxStreamEvent *event)
{
    struct journal_entry *entry =
        xmalloc(sizeof(*entry) + protobuf_c_message_get_packed_size(&event->base));

    entry->size = protobuf_c_message_pack(&event->base, entry->data);
    while (journal->first < journal->next &&
           (journal->next - journal->first == JOURNAL_MAX_ENTRIES ||
            journal->bytes + entry->size > JOURNAL_MAX_BYTES))
        drop_oldest(journal);
    if (journal->next - journal->first == journal->capacity)
        grow(journal);

    *place_of(journal, journal->next++) = entry;
    journal->bytes += entry->size;
}

SandboxStreamEvent *
journal_get(const struct journal *journal, uint64_t number, struct arena *arena)
{
    assert(number >= journal->first && number < journal->next);

    const struct journal_entry *entry = *place_of(journal, number);
    struct error ignored;
    return wire_unpack(&sandbox_stream_event__descriptor,
                       (struct slice){ entry->data, entry->size }, arena, &ignored);
}

void
journal_free(struct journal *journal)
{
    while (journal->first < journal->next)
        drop_oldest(journal);
    free(journal->ring);
    *journal = (struct journal){ 0 };
}
