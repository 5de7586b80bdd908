#include "gateway/provider/vault.h"

#include "tests/unit/unit.h"

static struct vault
open_new(const char *name, struct arena *arena)
{
    struct vault vault = { 0 };
    struct error error;

    CU_ASSERT_EQUAL(
        vault_open(&vault, arena_printf(arena, "%s/%s", unit_folder(), name), true, &error), 0);
    return vault;
}

static struct slice
random_slice(size_t size, struct arena *arena)
{
    uint8_t *bytes = arena_alloc(arena, 1, size);

    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)unit_random(256);
    return (struct slice){ bytes, size };
}

static void
flip_a_bit(struct slice bytes)
{
    ((uint8_t *)bytes.data)[unit_random(bytes.size)] ^= 1U << unit_random(8);
}

TEST(what_is_sealed_opens_only_unchanged_and_in_its_context)
{
    cleanup_arena struct arena arena = { 0 };
    const struct vault vault = open_new("key", &arena), other = open_new("other", &arena);

    for (size_t size = 0; size < 500; size++) {
        struct slice secret = random_slice(size, &arena), opened;
        struct slice context = random_slice(1 + unit_random(100), &arena);
        struct slice sealed = vault_seal(&vault, secret, context, &arena);
        struct slice cut = { sealed.data, unit_random(sealed.size) };

        CU_ASSERT_FATAL(vault_unseal(&vault, sealed, context, &arena, &opened));
        CU_ASSERT(opened.size == size && memcmp(opened.data, secret.data, size) == 0);
        CU_ASSERT(arena.secret);

        CU_ASSERT_FALSE(vault_has_key_of(&other, sealed));
        CU_ASSERT_FALSE(vault_unseal(&other, sealed, context, &arena, &opened));
        CU_ASSERT_FALSE(vault_unseal(&vault, cut, context, &arena, &opened));
        flip_a_bit(size % 2 == 0 ? sealed : context);
        CU_ASSERT_FALSE(vault_unseal(&vault, sealed, context, &arena, &opened));
    }
}

TEST(one_secret_is_never_sealed_the_same_way_twice)
{
    cleanup_arena struct arena arena = { 0 };
    const struct vault vault = open_new("key", &arena);
    struct slice secret = random_slice(40, &arena);
    struct slice first = vault_seal(&vault, secret, secret, &arena);

    CU_ASSERT(memcmp(first.data, vault_seal(&vault, secret, secret, &arena).data, first.size) != 0);
}

TEST(a_key_is_made_only_where_there_is_nothing)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = unit_folder();
    const char *path = arena_printf(&arena, "%s/key", folder);
    const char *link = arena_printf(&arena, "%s/link", folder);
    struct vault first, second;
    struct error error;

    CU_ASSERT_EQUAL(symlink("not-mounted", link), 0);
    CU_ASSERT_EQUAL(vault_open(&first, link, true, &error), -1);
    CU_ASSERT_EQUAL(vault_open(&first, path, false, &error), -1);

    CU_ASSERT_EQUAL(vault_open(&first, path, true, &error), 0);
    CU_ASSERT_EQUAL(vault_open(&second, path, true, &error), 0);
    CU_ASSERT_EQUAL(memcmp(&first, &second, sizeof(first)), 0);
}
