#include "drivers/vm/needs.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "confine/confine.h"
#include "tests/unit/unit.h"

/* A confined process gets ENOSYS for Landlock's calls, as on a kernel that lacks them. */
static bool
misses_landlock(void)
{
    struct arena arena = { 0 };
    struct error error;

    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
        confine_access(&(struct confinement){ 0 }, &error) < 0)
        return false;

    for (const struct need *need = needs; need->subject != NULL; need++)
        if (strcmp(need->subject, "Landlock") == 0)
            return need->find(NULL, &arena, &error) == NULL;
    return false;
}

TEST(a_host_without_landlock_is_told_so_before_any_machine_starts)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0)
        syscall(SYS_exit_group, misses_landlock() ? 0 : 1);

    CU_ASSERT_EQUAL(waitpid(child, &status, 0), child);
    CU_ASSERT_EQUAL(status, 0);
}
