#include "base/text.h"
#include "gateway/service/address.h"
#include "tests/unit/unit.h"

static const char *
random_name(struct arena *arena)
{
    size_t length = unit_random(5);
    char *name = arena_alloc(arena, length + 1, 1);

    for (size_t i = 0; i < length; i++)
        name[i] = "aab7--."[unit_random(7)];
    return name;
}

TEST(a_host_name_leads_back_to_the_one_service_that_may_have_it)
{
    size_t n_accepted = 0;

    for (int round = 0; round < 20000; round++) {
        cleanup_arena struct arena arena = { 0 };
        struct service_address made = { random_name(&arena), random_name(&arena),
                                        random_name(&arena) };
        struct service_address read;
        struct strings domains = { 0 };
        struct error error;

        strings_add(&domains, &arena, "apps.test");
        bool is_valid = service_address_check(&made, &error) == 0;
        const char *host = service_address_format(&made, "apps.test", &arena);
        bool is_same = service_address_parse(host, &domains, &read, &arena) &&
                       text_equal(read.workspace, made.workspace) &&
                       text_equal(read.sandbox, made.sandbox) && text_equal(read.name, made.name);

        CU_ASSERT_EQUAL(is_same, is_valid);
        n_accepted += is_valid;
    }
    CU_ASSERT(n_accepted > 100);
}
