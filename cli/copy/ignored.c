#include "cli/copy/ignored.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

#define MAX_LISTING (256 * MIB)
#define ADVICE "To upload everything, with no need of git, add --no-git-ignore"

/* Under a hook these are set, and would point git at another repository. */
static const char *const misleading[] = {
    "GIT_DIR=", "GIT_WORK_TREE=", "GIT_INDEX_FILE=", "GIT_COMMON_DIR=", "GIT_OBJECT_DIRECTORY=",
};

/* A partial clone fetches what it lacks, by a program that the repository's settings may name. */
static const char *const imposed[] = {
    "GIT_ALLOW_PROTOCOL=",
    "GIT_NO_LAZY_FETCH=1",
    "GIT_OPTIONAL_LOCKS=0",
};

static bool
is_among(const char *variable, const char *const *others, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strncmp(variable, others[i], strcspn(others[i], "=") + 1) == 0)
            return true;
    }
    return false;
}

static struct strings
git_environment(struct arena *arena)
{
    struct strings kept = { 0 };

    for (char **variable = environ; *variable != NULL; variable++) {
        if (!is_among(*variable, misleading, COUNT(misleading)) &&
            !is_among(*variable, imposed, COUNT(imposed)))
            strings_add(&kept, arena, *variable);
    }
    for (size_t i = 0; i < COUNT(imposed); i++)
        strings_add(&kept, arena, imposed[i]);
    return kept;
}

static pid_t
start_git(const char *folder, const char *const *words, int output)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings command = { 0 };
    posix_spawn_file_actions_t actions;
    pid_t pid;

    /* The repository may have come out of a sandbox, and this setting of its names a program. */
    for (const char *const *word = TEXTS("git", "-c", "core.fsmonitor=", "-C", folder); *word;
         word++)
        strings_add(&command, &arena, *word);
    for (; *words != NULL; words++)
        strings_add(&command, &arena, *words);

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int failure = posix_spawnp(&pid, "git", &actions, NULL, (char *const *)command.items,
                               (char *const *)git_environment(&arena).items);
    posix_spawn_file_actions_destroy(&actions);

    errno = failure;
    return failure == 0 ? pid : -1;
}

/* Returns git's status, if that is 0 or 1. */
static int
ask_git(const char *folder, const char *const *words, struct buffer *answer, struct error *error)
{
    int ends[2], status = 0;
    ssize_t got;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");

    cleanup_fd int input = ends[0];
    pid_t pid = start_git(folder, words, ends[1]);
    close_fd(&ends[1]);
    if (pid < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "cannot run git to learn what it ignores in %s: %s\n" ADVICE, folder,
                         strerror(errno));

    while ((got = buffer_read(answer, input, MAX_LISTING)) > 0)
        continue;
    close_fd(&input);

    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || got < 0 || !WIFEXITED(status) ||
        WEXITSTATUS(status) > 1)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "git could not say what it ignores in %s\n" ADVICE, folder);
    return WEXITSTATUS(status);
}

/* `prefix` is the folder's path in the source, with a slash, or "". */
static int
learn(struct ignored *ignored, const char *folder, const char *prefix, struct error *error)
{
    cleanup_buffer struct buffer answer = { 0 };

    if (ask_git(folder, TEXTS("ls-files", "-zoi", "--exclude-standard", "--directory"), &answer,
                error) < 0)
        return -1;

    const char *end = buffer_text(&answer) + answer.size;
    for (const char *name = buffer_text(&answer); name < end; name += strlen(name) + 1) {
        int length = (int)strlen(name) - text_ends_with(name, "/");
        cleanup_free char *path = xasprintf("%s%.*s", prefix, length, name);

        table_put(&ignored->paths, path, ignored);
    }
    return 0;
}

static bool
holds(const char *folder, const char *name)
{
    cleanup_free char *path = xasprintf("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

static bool
is_in_repository(const char *source)
{
    cleanup_free char *folder = realpath(source, NULL);

    for (char *slash; folder != NULL && (slash = strrchr(folder, '/')) != NULL;) {
        if (text_equal(slash, "/.git"))
            return false;
        *slash = '\0';
        if (holds(folder, ".git"))
            return true;
    }
    return false;
}

/* Returns 1 if a rule names the folder, or rules leave nothing of it. */
static int
is_ignored_whole(const char *folder, struct error *error)
{
    cleanup_buffer struct buffer kept = { 0 };
    int status = ask_git(folder, TEXTS("check-ignore", "-q", "--no-index", "."), &kept, error);

    if (status < 0)
        return -1;
    if (ask_git(folder, TEXTS("ls-files", "-zco", "--exclude-standard"), &kept, error) < 0)
        return -1;
    return status == 0 || kept.size == 0;
}

int
ignored_open(struct ignored *ignored, const char *source, struct error *error)
{
    *ignored = (struct ignored){ .source = source, .applies = true };

    if (holds(source, ".git"))
        return learn(ignored, source, "", error);

    if (!is_in_repository(source)) {
        if (holds(source, ".gitignore"))
            output_warning("%s is in no git repository, so its .gitignore has no effect", source);
        return 0;
    }

    int whole = is_ignored_whole(source, error);
    if (whole <= 0)
        return whole < 0 ? -1 : learn(ignored, source, "", error);

    output_warning("git keeps nothing of %s; uploading it unfiltered, since you named it", source);
    ignored->applies = false;
    return 0;
}

void
ignored_free(struct ignored *ignored)
{
    table_free(&ignored->paths, NULL);
}

int
ignored_covers(struct ignored *ignored, const char *path, bool is_folder, struct error *error)
{
    if (!ignored->applies)
        return 0;
    if (text_equal(basename(path), ".git") || table_get(&ignored->paths, path) != NULL)
        return 1;
    if (!is_folder)
        return 0;

    cleanup_free char *folder = xasprintf("%s/%s", ignored->source, path);
    cleanup_free char *prefix = xasprintf("%s/", path);
    return holds(folder, ".git") ? learn(ignored, folder, prefix, error) : 0;
}
