#include "supervisor/sandbox.h"

#include <malloc.h>

#include "base/file.h"
#include "base/text.h"
#include "supervisor/environment.h"
#include "supervisor/folders.h"
#include "supervisor/identity.h"
#include "supervisor/landlock.h"
#include "supervisor/login.h"
#include "supervisor/network/clients.h"
#include "supervisor/network/outbound.h"
#include "supervisor/network/resolver.h"
#include "supervisor/pod.h"
#include "supervisor/spawner.h"
#include "supervisor/tree.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define SUPERVISOR_THREADS 2

/* What the steps of configuring share. */
struct setup {
    const Link__Configure *request;
    struct arena arena;
    struct account account;
    struct access access;
    struct trust_files trust;
    struct strings shared; /* the paths of the host's folders */
    bool writes_to_host;
};

static struct sandbox sandbox;
static struct arena sandbox_arena;

static const char *
find_shell(void)
{
    static const char *const shells[] = { "/bin/bash", "/usr/bin/bash", "/bin/sh", "/usr/bin/sh" };

    for (size_t i = 0; i < COUNT(shells); i++) {
        if (access(shells[i], X_OK) == 0)
            return shells[i];
    }
    return NULL;
}

/*
 * RLIMIT_NPROC counts a user's tasks within a user namespace. A container shares its users with
 * its neighbours, which would use up each other's allowance: there the engine's limit does the job.
 */
static bool
has_user_namespace_to_itself(void)
{
    cleanup_buffer struct buffer map = { 0 };
    struct error error;

    return getuid() != 0 &&
           file_read(AT_FDCWD, "/proc/self/uid_map", 16 * KIB, &map, &error) == 0 &&
           strstr(buffer_text(&map), " 4294967295") == NULL;
}

static int
accept_shared_folders(struct setup *setup, struct error *error)
{
    for (size_t i = 0; i < setup->request->n_shared_folders; i++) {
        const Link__SharedFolder *folder = setup->request->shared_folders[i];

        if (folders_confirm(folder, error) < 0)
            return -1;

        strings_add(&setup->shared, &setup->arena, folder->path);
        strings_add(folder->read_only ? &setup->access.read_only : &setup->access.read_write,
                    &setup->arena, folder->path);
        setup->writes_to_host |= !folder->read_only;
    }
    return 0;
}

static void
list_access(struct setup *setup, const char *link_folder)
{
    const Link__Configure *request = setup->request;

    for (size_t i = 0; i < request->n_read_only; i++)
        strings_add(&setup->access.read_only, &setup->arena, request->read_only[i]);
    for (size_t i = 0; i < request->n_read_write; i++)
        strings_add(&setup->access.read_write, &setup->arena, request->read_write[i]);
    if (request->include_workdir)
        strings_add(&setup->access.read_write, &setup->arena, sandbox.workdir);

    strings_add(&setup->access.read_only, &setup->arena, setup->trust.authority);
    strings_add(&setup->access.read_only, &setup->arena, setup->trust.bundle);
    setup->access.link_folder = link_folder;
}

static struct strings
variables_of_image(const Link__Configure *request)
{
    return (struct strings){ .items = request->image_environment,
                             .count = request->n_image_environment };
}

static int
prepare_network(struct setup *setup, struct error *error)
{
    const struct strings image = variables_of_image(setup->request);

    resolver_open();
    return clients_write_trust(setup->request->authority, environment_get(&image, "SSL_CERT_FILE"),
                               &setup->arena, &setup->trust, error);
}

static int
confine(struct setup *setup, struct error *error)
{
    cleanup_fd int ruleset = -1;

    sandbox.landlock_abi = landlock_abi();
    if (sandbox.landlock_abi == 0 && setup->request->landlock_required)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the policy requires Landlock, which this kernel lacks or has turned "
                         "off; add landlock to its lsm= setting, or use best_effort");

    if (sandbox.landlock_abi > 0 && (ruleset = landlock_for_commands(&setup->access, error)) < 0)
        return -1;
    if (identity_assume(&setup->account, error) < 0 || tree_open(error) < 0)
        return -1;

    int calls = spawner_start(ruleset, setup->writes_to_host, error);
    return calls < 0 ? -1 : outbound_open(calls, error);
}

static bool
can_write(const struct setup *setup, const char *folder)
{
    return !text_empty(folder) && path_is_within_any(folder, &setup->access.read_write) &&
           access(folder, W_OK) == 0;
}

/* Programs expect to write to their home, so one that the policy keeps from them will not do. */
static const char *
choose_home(const struct setup *setup, const struct strings *image)
{
    const char *const homes[] = { environment_get(image, "HOME"), setup->account.home,
                                  DEFAULT_WORKDIR };

    for (size_t i = 0; i < COUNT(homes); i++) {
        if (can_write(setup, homes[i]))
            return homes[i];
    }
    return sandbox.workdir;
}

static struct strings
image_environment(struct setup *setup)
{
    struct arena *arena = &setup->arena;
    const struct strings image = variables_of_image(setup->request);
    struct strings all = { 0 };

    environment_add(&all, arena, "PATH", DEFAULT_PATH);
    environment_add(&all, arena, "TERM", "dumb");
    if (sandbox.shell != NULL)
        environment_add(&all, arena, "SHELL", sandbox.shell);

    for (size_t i = 0; i < image.count; i++)
        strings_add(&all, arena, image.items[i]);

    environment_add(&all, arena, "HOME", choose_home(setup, &image));
    environment_add(&all, arena, "USER", sandbox.user);
    environment_add(&all, arena, "LOGNAME", sandbox.user);
    environment_add(&all, arena, "PWD", sandbox.workdir);
    environment_add(&all, arena, "OPENSHELL_SANDBOX", "1");
    return environment_merge(arena, &all, NULL, 0);
}

/* Puts the network's variables and the request's on top, and copies the result to where it lasts.
 */
static struct strings
finish_environment(struct setup *setup, const struct strings *base)
{
    const Link__Configure *request = setup->request;
    struct strings over = clients_environment(&setup->trust, &setup->arena);
    struct strings kept = { 0 };

    for (size_t i = 0; i < request->n_environment; i++)
        strings_add(&over, &setup->arena, request->environment[i]);

    struct strings all = environment_merge(&setup->arena, base, over.items, over.count);
    for (size_t i = 0; i < all.count; i++)
        strings_add(&kept, &sandbox_arena, arena_strdup(&sandbox_arena, all.items[i]));
    return kept;
}

static int
run_steps(struct setup *setup, const char *link_folder, struct error *error)
{
    const Link__Configure *request = setup->request;

    if (accept_shared_folders(setup, error) < 0 ||
        identity_choose(request, &setup->arena, &setup->account, error) < 0)
        return -1;
    sandbox.user = text_escaped(&sandbox_arena, setup->account.name);

    sandbox.workdir = folders_prepare(request->image_workdir, link_folder, &setup->shared,
                                      &setup->account, &sandbox_arena, error);
    if (sandbox.workdir == NULL || prepare_network(setup, error) < 0)
        return -1;

    if (request->max_processes > 0 && (pod_is_entered() || has_user_namespace_to_itself()))
        sandbox.max_tasks = (rlim_t)request->max_processes + SUPERVISOR_THREADS;

    list_access(setup, link_folder);
    if (confine(setup, error) < 0)
        return -1;

    sandbox.shell = find_shell();
    struct strings plain = image_environment(setup);
    struct strings login = request->skip_login
                               ? plain
                               : login_environment(&sandbox, &setup->access, &plain, &setup->arena);

    sandbox.plain_environment = finish_environment(setup, &plain);
    sandbox.environment = finish_environment(setup, &login);
    return 0;
}

const struct sandbox *
sandbox_configure(const Link__Configure *request, const char *link_folder, struct error *error)
{
    Link__Configure completed = *request;
    struct setup setup = { .request = &completed };

    pod_describe_image(&completed);
    int result = run_steps(&setup, link_folder, error);

    /* Most sandboxes are idle most of the time, so what they hold at rest is what they cost. */
    arena_free(&setup.arena);
    malloc_trim(0);
    return result < 0 ? NULL : &sandbox;
}
