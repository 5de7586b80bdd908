#include "tests/unit/unit.h"

#include <CUnit/Basic.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

struct test {
    const char *file;
    const char *name;
    void (*run)(void);
};

static struct test *tests;
static size_t n_tests;
static uint64_t random_state;
static char *folder;

void
unit_register(const char *file, const char *name, void (*test)(void))
{
    tests = xreallocarray(tests, n_tests + 1, sizeof(*tests));
    tests[n_tests++] = (struct test){ file, name, test };
}

int
unit_text_matches(const char *text, const char *expected, int whole)
{
    if (text != NULL && (whole ? text_equal(text, expected) : strstr(text, expected) != NULL))
        return 1;
    printf("\nwanted: %s\n   got: %s\n", expected, text == NULL ? "NULL" : text);
    return 0;
}

/* SplitMix64. */
uint64_t
unit_random(uint64_t bound)
{
    uint64_t mixed = random_state += 0x9e3779b97f4a7c15;

    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

const char *
unit_folder(void)
{
    if (folder == NULL) {
        folder = xstrdup("/tmp/nacre-unit-XXXXXX");
        if (mkdtemp(folder) == NULL)
            log_fatal("cannot make %s", folder);
    }
    return folder;
}

static void
before_test(void)
{
    const char *seed = getenv("NACRE_SEED");

    random_state = seed == NULL ? 1 : strtoull(seed, NULL, 10);
}

static void
after_test(void)
{
    struct error error;

    if (folder != NULL && file_remove_tree(AT_FDCWD, folder, &error) < 0)
        log_fatal("%s", error.message);
    free(take_pointer(&folder));
}

int
main(int argc, char **argv)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return 1;

    for (size_t i = 0; i < n_tests; i++) {
        if (argc > 1 && strstr(tests[i].name, argv[1]) == NULL)
            continue;

        CU_pSuite suite = CU_get_suite(tests[i].file);
        if (suite == NULL)
            suite = CU_add_suite_with_setup_and_teardown(tests[i].file, NULL, NULL, before_test,
                                                         after_test);
        CU_add_test(suite, tests[i].name, tests[i].run);
    }

    CU_basic_run_tests();
    int failed = CU_get_number_of_failures() > 0 || CU_get_number_of_tests_run() == 0;
    CU_cleanup_registry();
    return failed;
}
