/*
 * Unit tests register themselves, one CUnit suite to a file:
 *
 *     TEST(an_empty_buffer_has_no_bytes)
 *     {
 *         CU_ASSERT_EQUAL(...);
 *     }
 *
 * A test program runs them all, or those whose names contain its argument.
 */
#pragma once

#include <CUnit/CUnit.h>
#include <stdint.h>
#include <string.h>

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        unit_register(__FILE_NAME__, #name, name);                 \
    }                                                              \
    static void name(void)

/* These print the text that they got when they fail. */
#define ASSERT_TEXT(text, expected) CU_ASSERT(unit_text_matches(text, expected, 1))
#define ASSERT_CONTAINS(text, part) CU_ASSERT(unit_text_matches(text, part, 0))

void unit_register(const char *file, const char *name, void (*test)(void));
int unit_text_matches(const char *text, const char *expected, int whole);

/* For property tests: a number below `bound`. Each test starts from the seed NACRE_SEED, or 1. */
uint64_t unit_random(uint64_t bound);

/* An empty folder that is removed when the test ends. */
const char *unit_folder(void);
