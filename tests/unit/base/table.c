#include <stdio.h>

#include "base/table.h"
#include "tests/unit/unit.h"

TEST(a_table_agrees_with_an_array)
{
    struct table table = { 0 };
    void *model[500] = { 0 };
    char values[16], key[16];
    size_t count = 0;

    for (int round = 0; round < 20000; round++) {
        size_t slot = unit_random(sizeof(model) / sizeof(*model));
        void *value = unit_random(3) == 0 ? NULL : &values[unit_random(sizeof(values))];

        (void)snprintf(key, sizeof(key), "%zu", slot);
        CU_ASSERT_PTR_EQUAL(table_get(&table, key), model[slot]);

        void *old = value != NULL ? table_put(&table, key, value) : table_remove(&table, key);
        CU_ASSERT_PTR_EQUAL(old, model[slot]);
        count = count + (value != NULL) - (old != NULL);
        model[slot] = value;
    }
    CU_ASSERT_EQUAL(table.count, count);
    table_free(&table, NULL);
}
