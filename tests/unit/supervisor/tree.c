#include "supervisor/tree.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/random.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 5000
#define MAX_HOPS 2000

static void
escape_and_wait(void)
{
    if (fork() > 0)
        return;
    setsid();
    alarm(2 * PATIENCE_MS / 1000);
    pause();
}

static void
hop(void)
{
    for (int i = 0; i < MAX_HOPS; i++) {
        if (fork() > 0)
            return;
        setsid();
    }
    escape_and_wait();
}

/* Returns a pipe that ends when the last of the tree's processes has. Its root is gone by then. */
static int
grow(struct tree *tree, void (*behaviour)(void))
{
    struct error error;
    int life[2];

    CU_ASSERT_FATAL(pipe(life) == 0 && tree_begin(tree, &error) == 0);

    pid_t root = fork();
    if (root == 0) {
        behaviour();
        _exit(0);
    }
    close(life[1]);
    waitpid(root, NULL, 0);
    return life[0];
}

static bool
ends_within(int life, int milliseconds)
{
    return poll(&(struct pollfd){ .fd = life }, 1, milliseconds) == 1;
}

TEST(a_tree_dies_whole_and_alone)
{
    struct tree quiet, restless, own;
    struct error error;

    /* With no pid namespace of our own, tags must differ from any sandbox's on this machine. */
    rlim_t first_tag;
    random_bytes(&first_tag, sizeof(first_tag));
    first_tag >>= 14;
    CU_ASSERT_FATAL(setrlimit(RLIMIT_LOCKS, &(struct rlimit){ first_tag, first_tag }) == 0);
    CU_ASSERT_FATAL(tree_open(&error) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);

    cleanup_fd int quiet_life = grow(&quiet, escape_and_wait);
    cleanup_fd int restless_life = grow(&restless, hop);

    /* We carry the newest tag ourselves, and unlike the supervisor we are not spared as PID 1. */
    CU_ASSERT_FATAL(tree_begin(&own, &error) == 0);

    tree_kill(&restless);
    CU_ASSERT(ends_within(restless_life, PATIENCE_MS));
    CU_ASSERT_FALSE(ends_within(quiet_life, 0));

    tree_kill(&quiet);
    CU_ASSERT(ends_within(quiet_life, PATIENCE_MS));

    while (wait(NULL) > 0)
        continue;
}
