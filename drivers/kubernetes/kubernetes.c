#include "drivers/kubernetes/kubernetes.h"

#include "base/text.h"
#include "drivers/kubernetes/dock.h"
#include "drivers/kubernetes/objects.h"
#include "drivers/kubernetes/pods.h"
#include "drivers/kubernetes/probe.h"
#include "drivers/kubernetes/snapshots.h"
#include "drivers/kubernetes/watch.h"

static void
kubernetes_close(struct driver *driver)
{
    cleanup_free struct kubernetes *kubernetes = kubernetes_of(driver);

    kube_watch_stop(kubernetes);
    dock_close(kubernetes);
    table_free(&kubernetes->berths.by_id, NULL);
    credential_free(&kubernetes->link_authority);
    kube_login_forget(&kubernetes->login);
    arena_free(&kubernetes->arena);
}

static int
choose_namespace(struct kubernetes *kubernetes, struct error *error)
{
    const char *name = kubernetes->driver.settings->kubernetes->namespace;

    if (text_empty(name))
        name = kubernetes->login.config.namespace;
    if (text_empty(name))
        name = "default";

    /* It goes into paths as it is. */
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "\"%s\" is not a namespace's name; see --sandbox-namespace", name);
    kubernetes->namespace = name;
    return 0;
}

static int
prepare(struct kubernetes *kubernetes, struct error *error)
{
    const struct driver_settings *settings = kubernetes->driver.settings;
    const struct kubernetes_config *config = settings->kubernetes;
    const char *users = config->user_namespace;

    if (!text_equal(users, "auto") && !text_equal(users, "always") && !text_equal(users, "never"))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "--pod-user-namespace: \"%s\" is not one of: auto, always, never", users);

    if (kube_check_settings(settings, error) < 0 ||
        kubeconfig_load(&kubernetes->login.config, &kubernetes->arena, config->kubeconfig, error) <
            0 ||
        choose_namespace(kubernetes, error) < 0 || dock_open(kubernetes, error) < 0)
        return -1;
    return settings->is_only_probed ? 0 : kube_watch_start(kubernetes, error);
}

static struct driver *
kubernetes_open(const struct driver_settings *settings, struct error *error)
{
    struct kubernetes *kubernetes = xmalloc(sizeof(*kubernetes));

    *kubernetes = (struct kubernetes){
        .driver = { .type = &kubernetes_driver, .settings = settings },
        .arena.secret = true,
        .login.lock = PTHREAD_MUTEX_INITIALIZER,
        .berths.lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (prepare(kubernetes, error) == 0)
        return &kubernetes->driver;

    kubernetes_close(&kubernetes->driver);
    return NULL;
}

const struct driver_type kubernetes_driver = {
    .name = "kubernetes",
    .takes_labels = true,
    .makes_pods = true,
    .is_remote = true,
    .open = kubernetes_open,
    .close = kubernetes_close,
    .probe = kube_probe,
    .admit = pods_admit,
    .create = pods_create,
    .start = pods_start,
    .join = pods_join,
    .stop = pods_stop,
    .delete = pods_delete,
    .change_image = pods_admit, /* each start makes a pod, from the image of the day */
    .list = pods_list,
    .snapshot = snapshots_take,
    .delete_snapshot = snapshots_delete,
    .list_snapshots = snapshots_list,
};
