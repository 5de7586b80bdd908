#include "supervisor/network/names.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "tests/unit/unit.h"

TEST(a_name_keeps_its_address_and_no_other_address_finds_it)
{
    struct names names = { 0 };
    struct in_addr first = names_address(&names, "one.test");

    CU_ASSERT(names_address(&names, "two.test").s_addr != first.s_addr);
    CU_ASSERT(names_address(&names, "one.test").s_addr == first.s_addr);
    ASSERT_TEXT(names_find(&names, first), "one.test");
    CU_ASSERT(names_find(&names, (struct in_addr){ first.s_addr ^ htonl(1 << 24) }) == NULL);
    names_free(&names);
}

TEST(a_forgotten_names_address_stands_for_nothing)
{
    struct names names = { 0 };
    struct in_addr first = names_address(&names, "first.test");

    for (int i = 1; i < 3 * NAMES_MAX; i++) {
        cleanup_free char *name = xasprintf("n%d.test", i);

        ASSERT_TEXT(names_find(&names, names_address(&names, name)), name);
        CU_ASSERT((names_find(&names, first) != NULL) == (i < NAMES_MAX));
    }
    CU_ASSERT(names.by_name.count == NAMES_MAX);
    names_free(&names);
}
