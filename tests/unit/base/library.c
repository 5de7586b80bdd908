#include "base/library.h"

#include <math.h>

#include "tests/unit/unit.h"

#define FUNCTIONS(X) X(f, max) X(f, min)

static struct {
    FUNCTIONS(LIBRARY_POINTER)
} maths;

TEST(a_library_fills_its_pointers_in_order)
{
    struct library library = LIBRARY("libm.so.6", maths, FUNCTIONS);
    struct error error;

    CU_ASSERT_EQUAL_FATAL(library_load(&library, &error), 0);
    CU_ASSERT(maths.max(1, 2) > 1.5 && maths.min(1, 2) < 1.5);
}

TEST(a_missing_library_or_function_is_named_each_time)
{
    struct library absent = LIBRARY("libabsent.so.1", maths, FUNCTIONS);
    struct library lacking = LIBRARY("libc.so.6", maths, FUNCTIONS);
    struct error error;

    for (int i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(library_load(&absent, &error), -1);
        ASSERT_CONTAINS(error.message, "libabsent.so.1");
        CU_ASSERT_EQUAL(library_load(&lacking, &error), -1);
        ASSERT_CONTAINS(error.message, "fmax");
    }
}
