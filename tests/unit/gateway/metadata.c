#include "gateway/sandbox/metadata.h"

#include "base/text.h"
#include "proto/messages.h"
#include "tests/unit/unit.h"

TEST(a_selector_holds_exactly_when_each_of_its_terms_does)
{
    static const char *const keys[] = { "a", "b", "example.com/c" };
    static const char *const values[] = { "x", "y" };
    static const char *const operators[] = { "=", "==", "!=" };

    for (int round = 0; round < 500; round++) {
        cleanup_arena struct arena arena = { 0 };
        ObjectMeta *metadata = wire_new(&arena, &object_meta__descriptor);
        struct strings terms = { 0 };
        struct selector selector;
        struct error error;
        bool expected = true;

        for (size_t i = 0; i < COUNT(keys); i++) {
            if (unit_random(3))
                MAP_PUT(&arena, metadata, labels, keys[i], values[unit_random(2)]);
        }
        for (uint64_t left = unit_random(4); left > 0; left--) {
            const char *key = keys[unit_random(3)], *value = values[unit_random(2)];
            const char *sign = operators[unit_random(3)], *own = MAP_GET(metadata, labels, key);

            strings_add(&terms, &arena, arena_printf(&arena, " %s %s %s", key, sign, value));
            expected &= (own != NULL && text_equal(own, value)) != (sign[0] == '!');
        }

        const char *text = text_join(&arena, terms.items, terms.count, ",");
        CU_ASSERT_FATAL(selector_parse(&selector, &arena, text, &error) == 0);
        CU_ASSERT_EQUAL(
            selector_matches(&selector, MAP_ENTRIES(metadata, labels), metadata->n_labels),
            expected);
    }
}

TEST(a_generated_name_suits_the_strictest_client)
{
    for (int round = 0; round < 2000; round++) {
        cleanup_arena struct arena arena = { 0 };
        const char *name = metadata_make_name(&arena, round % 2);

        CU_ASSERT(strlen(name) <= 19);
        CU_ASSERT_EQUAL(strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-"), strlen(name));
    }
}
