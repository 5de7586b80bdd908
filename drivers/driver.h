/*
 * A driver puts a supervisor somewhere and yields a link to it. Exec, files, policy and egress are
 * the gateway's business, not a driver's.
 *
 * Operations that take a job are plain blocking code. The gateway runs each on a thread of its
 * own, many at once but never two for one sandbox, so to the event loop they are asynchronous.
 * The gateway may be killed in the middle of any of them and repeat it later: each is idempotent.
 *
 * An error's code steers the gateway. UNAVAILABLE means that the engine cannot be reached and a
 * later try may work; NOT_FOUND from start or join means that the sandbox's files are gone.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/mount_list.h"

/* With a sandbox's id: the one place outside its folder where a driver may keep files. */
#define DRIVER_OUTSIDE_PREFIX "/var/tmp/nacre-"

enum pull_policy {
    PULL_IF_MISSING,
    PULL_ALWAYS,
    PULL_NEVER,
};

/* What a driver is opened with. It stays valid and unchanged until the driver is closed. */
struct driver_settings {
    const char *gateway_id; /* marks what is this gateway's own, across restarts */
    const char *folder;     /* this driver's, inside the state folder; it exists, with mode 0700 */
    const char *supervisor; /* the program's path */

    const char *default_image; /* or NULL */
    enum pull_policy pull_policy;
    const char *external_socket; /* or NULL */

    /* No sandbox may see these: the gateway's state and keys, and its user's client keys. */
    struct strings private_paths;

    /*
     * Called from any thread when a sandbox started or vanished behind the gateway's back, or with
     * NULL when an engine has come back and any of them may have.
     */
    void (*changed)(void *context, const char *sandbox_id);

    /*
     * For a driver whose sandboxes dial in, to ask before it keeps a connection: from any thread
     * but the loop's, and it may block. Gives the link address of another gateway to send the
     * sandbox on to, or NULL to take it here. It is itself NULL where there is only one gateway.
     */
    const char *(*route)(void *context, const char *sandbox_id, struct arena *);
    void *context;

    const char *state_folder; /* the gateway's, whose tls/ has the link's CA */
    const struct kubernetes_config *kubernetes;
    bool is_only_probed; /* a gateway may be running beside it, on the same ports */

    const struct vm_config *vm;
    const char *local_folder; /* the local driver's, whose images vm shares; it may not exist */
};

/* A limit of 0 was not asked for. */
struct driver_sandbox {
    const char *id; /* a UUID */
    const char *name;
    const char *image; /* or NULL */

    uint64_t cpu_millicores;
    uint64_t memory_bytes;
    uint64_t disk_bytes;
    uint32_t max_processes;
    uint32_t gpus;

    /* For its container or pod. Each is empty, or NULL, unless the driver's type takes it. */
    struct strings labels; /* each KEY=VALUE */
    struct strings annotations;
    const char *runtime_class;

    struct mount_list mounts; /* empty unless the driver shares folders */

    /* The snapshot whose files `create` gives it, or NULL. Both have one image and disk limit. */
    const char *snapshot;
    bool consumes_snapshot; /* nothing else needs the snapshot, so its files may be moved */
};

/* A copy of a sandbox's files, to be made. */
struct driver_snapshot {
    const char *id;  /* a UUID */
    bool is_lasting; /* it should survive a power cut, which one that is made for a fork need not */
};

/* The reason of the progress by which `snapshot` may let the sandbox run on before it returns. */
#define DRIVER_COPIED "Copied"

struct driver_job {
    struct arena arena;    /* for results, and for scratch */
    atomic_bool cancelled; /* nobody waits any more: a long step should give up */

    /* Tells watchers how a slow step is going. `reason` is one word, such as Pulling or Pulled. */
    void (*progress)(struct driver_job *, const char *reason, const char *message);
};

/* One of the host's folders, whatever its name. */
struct driver_folder {
    uint64_t device;
    uint64_t inode;
};

/* A running sandbox. The strings are from the image's configuration, or NULL. */
struct driver_link {
    int fd; /* connected to the supervisor, whose Hello is still unread */
    const char *user;
    const char *workdir;
    struct strings environment;
    uint32_t former_uid, former_gid; /* as in link.proto's Configure */

    /* One for each mount, for the supervisor to confirm. NULL if there can be no doubt. */
    struct driver_folder *folders;
};

/* An image to be built. */
struct driver_build {
    const char *tag;        /* the name that the image gets */
    const char *dockerfile; /* its path in the context; or NULL for Dockerfile */
    int context_fd;         /* a file or pipe with the context as a tar, which may be compressed */
};

/* An image under one of its names. */
struct driver_image {
    const char *name; /* its id, if it has no other */
    const char *id;   /* sha256:... */
    uint64_t size;
};

struct driver_images {
    struct driver_image *items;
    size_t count;
};

/* One thing that `openshell doctor check` reports. */
struct driver_check {
    const char *subject; /* "user namespaces" */
    enum {
        CHECK_PASSED,
        CHECK_WARNING,
        CHECK_FAILED
    } outcome;
    const char *detail; /* what was found */
    const char *remedy; /* how to mend it, or NULL */
};

#define DRIVER_MAX_CHECKS 16

struct driver_capabilities {
    const char *version;
    bool cpu_limit;
    bool memory_limit;
    bool disk_limit;
    bool gpus;

    struct driver_check checks[DRIVER_MAX_CHECKS];
    size_t n_checks;
};

/* With a UUID after it, names the image that is in that file of the staging folder, as a tar. */
#define DRIVER_STAGED_IMAGE "localhost/staged-root:"

/* Each driver's own state starts with this. */
struct driver {
    const struct driver_type *type;
    const struct driver_settings *settings;
    const char *link_address;   /* HOST:PORT that sandboxes dial, for another's `route`; or NULL */
    const char *staging_folder; /* NULL if it takes no staged images */
};

struct driver_type {
    const char *name;

    bool shares_folders;      /* see drivers/shared.h */
    bool builds_on_snapshots; /* a sandbox needs the snapshot that it came from for all its life */

    bool takes_labels;
    bool makes_pods; /* and so takes annotations and a runtime class */

    /* Its sandboxes are on no gateway's host, so any gateway that runs it can reach them. */
    bool is_remote;

    /* Succeeds even when the engine is down. Starts watching, if the driver has that to do. */
    struct driver *(*open)(const struct driver_settings *, struct error *);

    /* No job is running. Sandboxes live on. */
    void (*close)(struct driver *);

    /* Finds out what works on this host. */
    void (*probe)(struct driver *, struct driver_job *, struct driver_capabilities *);

    /* Refuses, with the reason, what cannot be enforced here. Comes before anything is recorded. */
    int (*admit)(struct driver *, struct driver_job *, const struct driver_sandbox *,
                 struct error *);

    /* Gets the image and makes the sandbox's files, but runs nothing. */
    int (*create)(struct driver *, struct driver_job *, const struct driver_sandbox *,
                  struct error *);

    /* Runs the supervisor, unless it runs already, and connects to it. */
    int (*start)(struct driver *, struct driver_job *, const struct driver_sandbox *,
                 struct driver_link *, struct error *);

    /* Only connects. If the supervisor is not running, the error says what became of it. */
    int (*join)(struct driver *, struct driver_job *, const struct driver_sandbox *,
                struct driver_link *, struct error *);

    /* Returns when every process has ended. The files stay. */
    int (*stop)(struct driver *, struct driver_job *, const char *id, struct error *);

    /* Stops the sandbox and removes all of it. One that does not exist is no error. */
    int (*delete)(struct driver *, struct driver_job *, const char *id, struct error *);

    /*
     * Gives a stopped sandbox the image that it names now, from its next start, and keeps its
     * files. After an error it has the old one. NULL if the driver cannot.
     */
    int (*change_image)(struct driver *, struct driver_job *, const struct driver_sandbox *,
                        struct error *);

    /* The ids of the sandboxes that this gateway has any trace of here. */
    int (*list)(struct driver *, struct driver_job *, struct strings *ids, struct error *);

    /*
     * Copies the files of a sandbox that is stopped, or whose processes are frozen, but not those
     * of its shared folders. It is never repeated: what a failure leaves goes to delete_snapshot.
     * These three are NULL if the driver keeps no snapshots.
     */
    int (*snapshot)(struct driver *, struct driver_job *, const struct driver_sandbox *,
                    const struct driver_snapshot *, struct error *);

    /* One that does not exist is no error. */
    int (*delete_snapshot)(struct driver *, struct driver_job *, const char *id, struct error *);

    /* The ids of all that this gateway has any trace of here. */
    int (*list_snapshots)(struct driver *, struct driver_job *, struct strings *ids,
                          struct error *);

    /* NULL if the driver cannot build. Each line of output is progress, with the reason Building.
     */
    int (*build)(struct driver *, struct driver_job *, const struct driver_build *, struct error *);

    /* The rest are NULL if the driver keeps no images. */
    int (*list_images)(struct driver *, struct driver_job *, struct driver_images *,
                       struct error *);

    /* Asks the registry, whatever the pull policy. */
    int (*pull_image)(struct driver *, struct driver_job *, const char *name, struct error *);

    /* Reads an OCI or `docker save` archive from a file or pipe, and names each image in it. */
    int (*load_image)(struct driver *, struct driver_job *, int archive_fd, struct strings *names,
                      struct error *);

    /* Takes a name away, and the image with its last one. Refuses that while a sandbox uses it. */
    int (*remove_image)(struct driver *, struct driver_job *, const char *name, struct error *);
};

/* The driver's `admit`, after the checks that are the same for all. */
int driver_admit(struct driver *, struct driver_job *, const struct driver_sandbox *,
                 struct error *);

/* Whether the text has the form of a sandbox's id. */
bool driver_is_id(const char *text);

/* For a driver that needs an image: the one that the sandbox asks for, or else the default. */
const char *driver_image_name(const struct driver_settings *, const struct driver_sandbox *);

/* The size of the sandbox's /dev/shm. */
uint64_t driver_shared_memory(const struct driver_sandbox *);

/* The path of a supervisor that runs in any image. */
const char *driver_supervisor_for_images(const struct driver_settings *, struct arena *);
