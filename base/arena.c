#include "base/arena.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/log.h"

/* Under ASan each allocation is a block of its own, so that an overrun is still caught. */
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_MIN 0
#define BLOCK_MAX 0
#else
#define BLOCK_MIN ((size_t)512)
#define BLOCK_MAX (64 * KIB)
#endif

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) unsigned char data[];
};

static struct arena_block *
add_block(struct arena *arena, size_t wanted, bool zeroed)
{
    size_t usual = MIN(BLOCK_MIN + arena->size, BLOCK_MAX);
    size_t capacity = MAX(wanted, usual);
    size_t size = sizeof(struct arena_block) + capacity;

    /* Only a block that nothing else will share can go without zeroing. */
    struct arena_block *block = zeroed || wanted < usual ? xcalloc(1, size) : xmalloc(size);

    /* An outsize block is full at once: it goes behind the one that still has room. */
    struct arena_block **place = &arena->blocks;
    if (wanted > usual && *place != NULL)
        place = &(*place)->next;

    block->used = 0;
    block->capacity = capacity;
    block->next = *place;
    *place = block;
    return block;
}

static void *
take(struct arena *arena, size_t wanted, bool zeroed)
{
    if (wanted > SIZE_MAX / 2)
        log_fatal("out of memory");

    struct arena_block *block = arena->blocks;
    if (block == NULL || block->used + wanted > block->capacity)
        block = add_block(arena, wanted, zeroed);

    void *allocation = block->data + block->used;
    size_t taken = roundup(wanted, alignof(max_align_t));
    block->used += taken;
    arena->size += taken;
    return allocation;
}

void *
arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t wanted;

    return take(arena, __builtin_mul_overflow(count, size, &wanted) ? SIZE_MAX : wanted, true);
}

void *
arena_reserve(struct arena *arena, size_t size)
{
    return take(arena, size, false);
}

void *
arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, 1, size + 1);

    return size == 0 ? copy : memcpy(copy, data, size);
}

char *
arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *
arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return arena_strdup(arena, text);
}

void
arena_free(struct arena *arena)
{
    while (arena->blocks != NULL) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->next;
        if (arena->secret)
            explicit_bzero(block->data, MIN(block->used, block->capacity));
        free(block);
    }
    arena->size = 0;
}

void
strings_add(struct strings *strings, struct arena *arena, const char *text)
{
    if (strings->count + 1 >= strings->capacity) {
        const char **old = strings->items;

        strings->capacity = MAX(8, 2 * strings->count + 2);
        strings->items = arena_alloc(arena, strings->capacity, sizeof(*old));
        for (size_t i = 0; i < strings->count; i++)
            strings->items[i] = old[i];
    }
    strings->items[strings->count++] = text;
}
