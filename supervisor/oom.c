#include "supervisor/oom.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define COUNTER "\noom_kill "
#define FIRST_VICTIM "1000"

static const char *const event_files[] = {
    "/sys/fs/cgroup/memory.events",
    "/sys/fs/cgroup/memory/memory.oom_control",
};

static int events_fd = -1;
static int score_fd = -1;
static char own_score[16];

void
oom_open(int events)
{
    events_fd = events;
    for (size_t i = 0; i < COUNT(event_files) && events_fd < 0; i++)
        events_fd = open(event_files[i], O_RDONLY | O_CLOEXEC);

    score_fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (read(score_fd, own_score, sizeof(own_score) - 1) <= 0)
        close_fd(&score_fd);
}

/* A child cannot open its own score before exec, and after it may already have forked. */
void
oom_prefer_children(bool on)
{
    const char *score = on ? FIRST_VICTIM : own_score;
    int saved = errno;

    if (score_fd >= 0 && write(score_fd, score, strlen(score)) < 0)
        errno = saved;
}

uint64_t
oom_kills(void)
{
    char text[512] = "";

    if (events_fd < 0 || pread(events_fd, text, sizeof(text) - 1, 0) < 0)
        return 0;

    const char *line = strstr(text, COUNTER);
    return line == NULL ? 0 : strtoull(line + strlen(COUNTER), NULL, 10);
}
