#include "tests/rigs/failing/plan.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/cleanup.h"

struct count {
    _Atomic uint64_t taken;
    _Atomic uint64_t failing; /* counts from 1; it becomes 0, which is none, by failing */
};

static struct {
    char mark[16];
    struct count counts[N_STEPS];
} built_in = { .mark = "a plan follows:" };

static struct count *counts = built_in.counts;

__attribute__((constructor)) static void
map_plan(void)
{
    const char *path = getenv("NACRE_TEST_PLAN");

    if (path == NULL)
        return;

    cleanup_fd int fd = open(path, O_RDWR | O_CLOEXEC);
    counts = mmap(NULL, sizeof(built_in.counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counts == MAP_FAILED)
        abort();
}

bool
plan_fails(enum step step)
{
    uint64_t number = ++counts[step].taken, failing = counts[step].failing;

    return failing != 0 && number >= failing &&
           atomic_compare_exchange_strong(&counts[step].failing, &failing, 0);
}
