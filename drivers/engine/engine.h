/*
 * The driver that Docker and Podman share. Both speak Docker's HTTP API; what differs is how each
 * is found, what it says of itself, and how a container is described, and that is an engine_kind.
 *
 *     engine.c      opening and closing
 *     connect.c     learning what the engine is
 *     api.c         calls, with their errors and patience
 *     container.c   a sandbox's life
 *     share.c       its files on the host, which the container mounts
 *     links.c       links among its files inside
 *     binds.c       the host's folders that it shares
 *     image.c       finding and pulling images
 *     build.c       building them
 *     catalogue.c   listing, loading and removing them
 *     snapshot.c    images of sandboxes
 *     events.c      the watch
 *     probe.c       what the engine can enforce
 */
#pragma once

#include <pthread.h>

#include "drivers/driver.h"
#include "drivers/engine/address.h"
#include "drivers/json.h"

#define ENGINE_NAME_PREFIX "nacre-" /* of a container, before its sandbox's id */
#define ENGINE_LABEL_GATEWAY "nacre.gateway"
#define ENGINE_LABEL_SANDBOX "nacre.sandbox"
#define ENGINE_LABEL_NAME "nacre.name"

/*
 * In a container, these lie in a tmpfs that only root can enter, which keeps commands from the
 * link whatever their policy. /dev is made anew at each start, and check_start sees to it that no
 * image has a say in it.
 */
#define ENGINE_PRIVATE_FOLDER "/dev/nacre"
#define ENGINE_SUPERVISOR ENGINE_PRIVATE_FOLDER "/nacre-supervisor"
#define ENGINE_LINK_FOLDER ENGINE_PRIVATE_FOLDER "/link"

/* A container's only variable. It is for an operator's `docker exec`, not for the supervisor. */
#define ENGINE_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#define ENGINE_HOSTNAME "sandbox"
#define ENGINE_MAX_LOG_SIZE 65536 /* of the supervisor's output, which the engine keeps */

enum engine_feature {
    ENGINE_CPU_LIMIT,
    ENGINE_MEMORY_LIMIT,
    ENGINE_DISK_LIMIT,
    ENGINE_PROCESS_LIMIT,
    ENGINE_GPUS,
    ENGINE_N_FEATURES,
};

/* Why a feature cannot be had. The texts are constants. */
struct engine_lack {
    const char *reason;
    const char *remedy;
};

/* What a running engine is. It is learnt once, and again after the engine has been away. */
struct engine_facts {
    struct engine_address address;
    unsigned api_minor; /* of the version that we speak to it: 41 for 1.41 */
    char version[64];
    char architecture[32];
    unsigned n_cpus;
    bool rootless;
    const struct engine_lack *lacks[ENGINE_N_FEATURES]; /* NULL for each that works */
};

/* A container to be made. */
struct engine_container {
    const struct driver_sandbox *sandbox;
    const char *name;
    const json_t *image; /* as the engine describes it */
    const struct share *share;

    json_t *labels;
    json_t *capabilities;
    json_t *gpus; /* the names of CDI devices */

    /* 0 is no limit. The second is RLIMIT_NPROC, which containers with the same user share. */
    json_int_t cgroup_processes;
    json_int_t user_processes;
};

struct engine_client;

struct engine_kind {
    const char *title;        /* Docker */
    const char *start_remedy; /* what to do when it does not answer */
    bool keeps_user;          /* when rootless, it can run commands as its own user */

    /* Looks where the engine's own CLI would. Connects to nothing. */
    int (*find)(struct engine_address *, struct error *);

    /* Fills in the client's n_cpus, rootless and lacks. `version` is the answer to /version. */
    int (*describe)(struct engine_client *, const json_t *version, struct error *);

    int (*create)(struct engine_client *, const struct engine_container *, struct error *);

    /* Refuses a container, given by its path in the API, that is unsafe to start. */
    int (*check_start)(struct engine_client *, const char *container_path, struct error *);

    /* Removes what outlasts a container that someone else removed. May be NULL. */
    int (*sweep)(struct engine_client *, const char *id, struct error *);

    /* Copy what a commit leaves out to a snapshot's folder, and back. Both may be NULL. */
    int (*save_volumes)(struct engine_client *, const char *container_path,
                        const struct driver_sandbox *, const char *folder, struct error *);
    int (*restore_volumes)(struct engine_client *, const char *container_path,
                           const struct driver_sandbox *, const char *folder, struct error *);
};

struct engine {
    struct driver driver;
    const struct engine_kind *kind;
    struct engine_watch *watch;

    pthread_mutex_t lock; /* for the two below */
    bool known;
    struct engine_facts facts;
};

static inline struct engine *
engine_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct engine, driver);
}

struct driver *engine_open(const struct driver_type *, const struct engine_kind *,
                           const struct driver_settings *, struct error *);

/* The rest are the operations of struct driver_type. */
void engine_close(struct driver *);
void engine_probe(struct driver *, struct driver_job *, struct driver_capabilities *);
int engine_admit(struct driver *, struct driver_job *, const struct driver_sandbox *,
                 struct error *);
int engine_create(struct driver *, struct driver_job *, const struct driver_sandbox *,
                  struct error *);
int engine_start(struct driver *, struct driver_job *, const struct driver_sandbox *,
                 struct driver_link *, struct error *);
int engine_join(struct driver *, struct driver_job *, const struct driver_sandbox *,
                struct driver_link *, struct error *);
int engine_stop(struct driver *, struct driver_job *, const char *id, struct error *);
int engine_delete(struct driver *, struct driver_job *, const char *id, struct error *);
int engine_list(struct driver *, struct driver_job *, struct strings *ids, struct error *);
int engine_snapshot(struct driver *, struct driver_job *, const struct driver_sandbox *,
                    const struct driver_snapshot *, struct error *);
int engine_delete_snapshot(struct driver *, struct driver_job *, const char *id, struct error *);
int engine_list_snapshots(struct driver *, struct driver_job *, struct strings *ids,
                          struct error *);
int engine_build(struct driver *, struct driver_job *, const struct driver_build *, struct error *);
int engine_list_images(struct driver *, struct driver_job *, struct driver_images *,
                       struct error *);
int engine_pull_image(struct driver *, struct driver_job *, const char *name, struct error *);
int engine_load_image(struct driver *, struct driver_job *, int archive_fd, struct strings *names,
                      struct error *);
int engine_remove_image(struct driver *, struct driver_job *, const char *name, struct error *);

#define ENGINE_OPERATIONS                                                                         \
    .close = engine_close, .probe = engine_probe, .admit = engine_admit, .create = engine_create, \
    .start = engine_start, .join = engine_join, .stop = engine_stop, .delete = engine_delete,     \
    .list = engine_list, .build = engine_build, .list_images = engine_list_images,                \
    .pull_image = engine_pull_image, .load_image = engine_load_image,                             \
    .remove_image = engine_remove_image, .snapshot = engine_snapshot,                             \
    .delete_snapshot = engine_delete_snapshot, .list_snapshots = engine_list_snapshots,           \
    .shares_folders = true, .builds_on_snapshots = true, .takes_labels = true
