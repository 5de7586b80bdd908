#include "gateway/backup/target.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/text.h"
#include "config/gateway.h"
#include "gateway/backup/control.h"
#include "gateway/store/store.h"

static int
read_folder(struct target *target, struct error *error)
{
    const struct options *options = &target->options;
    const struct strings *given = options->operands.count ? &options->operands : &options->trailing;

    if (options->operands.count + options->trailing.count != 1 || text_empty(given->items[0]))
        return error_set(error, ERROR_INVALID_ARGUMENT, "name one folder, the backup's");

    char *folder = arena_strdup(&target->arena, given->items[0]);
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    target->folder = folder;
    return 0;
}

/* As a gateway would find them, variables included. */
static int
load_settings(struct target *target, struct gateway_config *config, struct error *error)
{
    static const struct flag flags[] = { TARGET_FLAGS, { 0 } };
    struct strings words = { 0 };

    for (const struct flag *flag = flags; flag->name != NULL; flag++) {
        const char *value = options_get(&target->options, flag->name);

        if (value != NULL)
            strings_add(&words, &target->arena,
                        arena_printf(&target->arena, "--%s=%s", flag->name, value));
    }
    return gateway_config_load(config, &target->arena, (int)words.count,
                               words.count > 0 ? (char *const *)words.items : (char *[]){ NULL },
                               error);
}

/* A gateway that is running knows best. */
static const char *
find_url(struct target *target, const char *configured, struct error *error)
{
    cleanup_fd int gateway = control_connect_to(target->state_folder, error);

    target->is_running = gateway >= 0;
    if (gateway < 0)
        return error->code == ERROR_UNAVAILABLE ? configured : NULL;
    return control_request(gateway, CONTROL_DATABASE, &target->arena, error);
}

static int
find_database(struct target *target, const char *url, struct error *error)
{
    if (store_url_is_shared(url))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the gateway's database is PostgreSQL: use pg_dump and pg_restore, and "
                         "keep tls/ and provider.key of %s with the dump",
                         target->state_folder);

    const char *path = store_path(url, &target->arena, error);
    if (path == NULL)
        return -1;
    if (text_equal(path, ":memory:"))
        return error_set(error, ERROR_FAILED_PRECONDITION, "the gateway's database is in memory");

    /* Through any link, since a restore replaces the file. */
    cleanup_free char *real = realpath(path, NULL);
    cleanup_free char *here = getcwd(NULL, 0);
    if (real != NULL || path[0] == '/')
        target->database = arena_strdup(&target->arena, real != NULL ? real : path);
    else if (here != NULL)
        target->database = arena_printf(&target->arena, "%s/%s", here, path);
    else
        return error_errno(error, "cannot find %s", path);
    return 0;
}

static int
find_state(struct target *target, struct error *error)
{
    struct gateway_config config;
    struct stat status;

    if (load_settings(target, &config, error) < 0)
        return -1;

    target->state_folder = config.state_folder;
    if (stat(config.state_folder, &status) == 0 && status.st_uid != geteuid())
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "%s belongs to user %u: run this as the gateway's own user",
                         config.state_folder, status.st_uid);

    const char *url = find_url(target, config.db_url, error);
    return url == NULL ? -1 : find_database(target, url, error);
}

int
target_run(int (*run)(struct target *, struct error *), const struct options *options,
           struct error *error)
{
    struct target target = { .options = *options };
    int status = SUBCOMMAND_MISUSED;

    /* The copier is waited for. */
    (void)signal(SIGCHLD, SIG_DFL);

    if (read_folder(&target, error) == 0)
        status = find_state(&target, error) < 0 ? -1 : run(&target, error);
    arena_free(&target.arena);
    return status;
}
