#include "drivers/image/cache.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/table.h"
#include "base/text.h"
#include "drivers/image/digest.h"
#include "drivers/image/layout.h"
#include "drivers/image/reference.h"

struct image_cache {
    char *folder;
    uid_t owner;
    gid_t group;
    unsigned users;

    /* Guards the rest, and the holds and images on disk. It is never held over a large step. */
    pthread_mutex_t lock;
    pthread_cond_t unclaimed;
    struct names names;
    struct table claims;
};

/* By folder. Drivers are opened and closed by one thread. */
static struct table open_caches;

/* Holds the lock until the block ends. */
#define LOCKED(cache) CLEANUP(unlock) UNUSED struct image_cache *locked = lock(cache)

static struct image_cache *
lock(struct image_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    return cache;
}

static void
unlock(struct image_cache **cache)
{
    pthread_mutex_unlock(&(*cache)->lock);
}

static const char *
path_of(const struct image_cache *cache, struct arena *arena, const char *part, const char *name)
{
    return arena_printf(arena, "%s/%s/%s", cache->folder, part, name);
}

static const char *
image_path(const struct image_cache *cache, struct arena *arena, const char *id)
{
    return path_of(cache, arena, IMAGES_UNPACKED, id + strlen(NAMES_ID_PREFIX));
}

static const char *
new_scratch_path(const struct image_cache *cache, struct arena *arena)
{
    char name[RANDOM_UUID_SIZE];

    random_uuid(name);
    return path_of(cache, arena, IMAGES_SCRATCH, name);
}

static void
remove_scratch(const char *path)
{
    struct error error;

    if (file_remove_tree(AT_FDCWD, path, &error) < 0)
        log_warn("%s", error.message);
}

/* Returns whether the holder has an image, or -1. */
static int
read_hold(const struct image_cache *cache, const char *holder, char id[DIGEST_TEXT_SIZE],
          struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *path = path_of(cache, &arena, IMAGES_HOLDS, holder);
    ssize_t length = readlink(path, id, DIGEST_TEXT_SIZE - 1);

    id[MAX(length, 0)] = '\0';
    if (length < 0)
        return errno == ENOENT ? 0 : error_errno(error, "cannot read %s", path);
    return reference_is_digest(id) ? 1 : error_set(error, ERROR_DATA_LOSS, "%s is damaged", path);
}

static int
write_hold(const struct image_cache *cache, const char *holder, const char *id, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *path = path_of(cache, &arena, IMAGES_HOLDS, holder);

    if (symlink(id, path) == 0)
        return 0;

    /* A holder that changes images is never without one. */
    const char *draft = new_scratch_path(cache, &arena);
    if (errno != EEXIST || symlink(id, draft) < 0 || rename(draft, path) < 0)
        return error_errno(error, "cannot make %s", path);
    return 0;
}

/* Returns how many holders the image has, or -1. */
static int
count_holders(const struct image_cache *cache, const char *id, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings holders = { 0 };
    char held[DIGEST_TEXT_SIZE];
    int count = 0;

    if (file_list(AT_FDCWD, path_of(cache, &arena, IMAGES_HOLDS, ""), &arena, &holders, error) < 0)
        return -1;

    for (size_t i = 0; i < holders.count; i++) {
        if (read_hold(cache, holders.items[i], held, error) < 0)
            return -1;
        count += text_equal(held, id);
    }
    return count;
}

/* It takes the lock itself, and only to move the image away. */
void
cache_collect(struct image_cache *cache, const char *id)
{
    cleanup_arena struct arena arena = { 0 };
    const char *doomed = new_scratch_path(cache, &arena);
    struct error ignored;

    lock(cache);
    bool moved = table_get(&cache->claims, id) == NULL && names_count(&cache->names, id) == 0 &&
                 count_holders(cache, id, &ignored) == 0 &&
                 rename(image_path(cache, &arena, id), doomed) == 0;
    unlock(&cache);

    if (moved)
        remove_scratch(doomed);
}

static int
recover(struct image_cache *cache, struct error *error)
{
    static const char *const parts[] = { IMAGES_HOLDS, IMAGES_UNPACKED, IMAGES_SCRATCH,
                                         IMAGES_STAGED };
    cleanup_arena struct arena arena = { 0 };
    struct strings images = { 0 };

    remove_scratch(arena_printf(&arena, "%s/" IMAGES_SCRATCH, cache->folder));
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (file_make_folders(AT_FDCWD, path_of(cache, &arena, parts[i], ""), 0700, error) < 0)
            return -1;
    }

    const char *names = arena_printf(&arena, "%s/" IMAGES_NAMES, cache->folder);
    const char *unpacked = path_of(cache, &arena, IMAGES_UNPACKED, "");
    if (names_open(&cache->names, names, error) < 0 ||
        file_list(AT_FDCWD, unpacked, &arena, &images, error) < 0)
        return -1;
    for (size_t i = 0; i < images.count; i++)
        cache_collect(cache, arena_printf(&arena, NAMES_ID_PREFIX "%s", images.items[i]));
    return 0;
}

struct image_cache *
image_cache_open(const char *folder, uid_t owner, gid_t group, struct error *error)
{
    struct image_cache *cache = table_get(&open_caches, folder);

    if (cache != NULL) {
        cache->users++;
        return cache;
    }

    cache = xmalloc(sizeof(*cache));
    *cache = (struct image_cache){
        .folder = xstrdup(folder),
        .owner = owner,
        .group = group,
        .users = 1,
    };
    table_put(&open_caches, cache->folder, cache);
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->unclaimed, NULL);

    if (recover(cache, error) == 0)
        return cache;
    image_cache_close(cache);
    return NULL;
}

void
image_cache_close(struct image_cache *cache)
{
    if (cache == NULL || --cache->users > 0)
        return;

    table_remove(&open_caches, cache->folder);
    if (open_caches.count == 0)
        table_free(&open_caches, NULL);

    pthread_cond_destroy(&cache->unclaimed);
    pthread_mutex_destroy(&cache->lock);
    table_free(&cache->claims, NULL);
    names_close(&cache->names);
    free(cache->folder);
    free(cache);
}

const char *
image_staging_folder(const struct image_cache *cache, struct arena *arena)
{
    return arena_printf(arena, "%s/" IMAGES_STAGED, cache->folder);
}

int
cache_open_draft(struct image_cache *cache, struct driver_job *job, struct draft *draft,
                 struct error *error)
{
    const char *path = new_scratch_path(cache, &job->arena);
    const char *root = arena_printf(&job->arena, "%s/" IMAGES_ROOT, path);

    *draft =
        (struct draft){ cache, path, { -1, cache->owner, cache->group, &job->cancelled, 0, 0 } };
    if (file_make_folders(AT_FDCWD, root, 0700, error) < 0)
        return -1;

    int fd = draft->unpacking.root = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fchown(fd, cache->owner, cache->group) < 0 || fchmod(fd, 0755) < 0)
        return error_errno(error, "cannot prepare %s", root);
    return 0;
}

void
cache_discard_draft(struct draft *draft)
{
    if (draft->path == NULL)
        return;

    close_fd(&draft->unpacking.root);
    remove_scratch(take_pointer(&draft->path));
}

int
cache_commit_draft(struct draft *draft, const char *id, json_t *configuration, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const json_t *config = json_at(configuration, "config");
    json_auto_t *description =
        json_pack("{s:I, s:{s:O?, s:O?, s:O?}}", "size", (json_int_t)draft->unpacking.bytes,
                  "config", "User", json_at(config, "User"), "WorkingDir",
                  json_at(config, "WorkingDir"), "Env", json_at(config, "Env"));

    /* One description that cannot be read back would spoil the list of all images. */
    cleanup_free char *text = must_allocate(json_dumps(description, JSON_COMPACT));
    if (strlen(text) > JSON_MAX_FILE_SIZE)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "its ENV, USER and WORKDIR are over the limit of %zu bytes",
                         JSON_MAX_FILE_SIZE);

    const char *path = arena_printf(&arena, "%s/" IMAGES_DESCRIPTION, draft->path);
    if (file_replace(path, text, strlen(text), 0600, error) < 0)
        return -1;

    /* Or a power cut could leave an image that passes for whole, with empty files in it. */
    if (syncfs(draft->unpacking.root) < 0 ||
        rename(draft->path, image_path(draft->cache, &arena, id)) < 0)
        return error_errno(error, "cannot store it");
    return 0;
}

int
cache_open_scratch_file(struct image_cache *cache, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *path = new_scratch_path(cache, &arena);
    cleanup_fd int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0 || unlink(path) < 0)
        return error_errno(error, "cannot make a file in %s", cache->folder);
    return take_fd(&fd);
}

int
cache_claim(struct image_cache *cache, struct driver_job *job, const char *id, struct error *error)
{
    LOCKED(cache);

    while (table_get(&cache->claims, id) != NULL) {
        struct timespec now;

        if (job->cancelled)
            return error_set(error, ERROR_CANCELLED, "cancelled");

        clock_gettime(CLOCK_MONOTONIC, &now);
        const struct timespec next_second = { .tv_sec = now.tv_sec + 1 };
        pthread_cond_clockwait(&cache->unclaimed, &cache->lock, CLOCK_MONOTONIC, &next_second);
    }

    table_put(&cache->claims, id, cache);
    return access(image_path(cache, &job->arena, id), F_OK) == 0;
}

void
cache_unclaim(struct image_cache *cache, const char *id)
{
    lock(cache);
    table_remove(&cache->claims, id);
    pthread_cond_broadcast(&cache->unclaimed);
    unlock(&cache);

    cache_collect(cache, id);
}

int
cache_keep(struct image_cache *cache, const char *id, const struct strings *names,
           const char *holder, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings displaced = { 0 };

    lock(cache);
    int result = names_give(&cache->names, id, names, &arena, &displaced, error);
    if (result == 0 && holder != NULL)
        result = write_hold(cache, holder, id, error);
    unlock(&cache);

    for (size_t i = 0; i < displaced.count; i++)
        cache_collect(cache, displaced.items[i]);
    return result;
}

int
cache_hold_named(struct image_cache *cache, const char *name, const char *holder,
                 struct error *error)
{
    LOCKED(cache);
    cleanup_arena struct arena arena = { 0 };
    const char *id = names_find(&cache->names, &arena, name);

    if (id == NULL)
        return 0;
    return write_hold(cache, holder, id, error) < 0 ? -1 : 1;
}

static const char *
setting(const json_t *description, const char *path, struct arena *arena)
{
    const char *text = json_text_at(description, path);

    return text_empty(text) ? NULL : arena_strdup(arena, text);
}

static int
describe(const struct image_cache *cache, const char *id, struct arena *arena, struct image *image,
         struct error *error)
{
    const char *folder = image_path(cache, arena, id);
    json_auto_t *description =
        json_read_settings(arena_printf(arena, "%s/" IMAGES_DESCRIPTION, folder), error);

    if (description == NULL)
        return -1;

    *image = (struct image){
        .id = arena_strdup(arena, id),
        .root = arena_printf(arena, "%s/" IMAGES_ROOT, folder),
        .packed = arena_printf(arena, "%s/" IMAGES_PACKED, folder),
        .size = (uint64_t)json_integer_value(json_at(description, "size")),
        .user = setting(description, "config.User", arena),
        .workdir = setting(description, "config.WorkingDir", arena),
        .environment = json_strings_at(arena, description, "config.Env"),
    };
    return 0;
}

int
image_held(struct image_cache *cache, struct arena *arena, const char *holder, struct image *image,
           struct error *error)
{
    char id[DIGEST_TEXT_SIZE];
    int held = read_hold(cache, holder, id, error);

    if (held <= 0)
        return held;
    return describe(cache, id, arena, image, error) < 0 ? -1 : 1;
}

int
image_hold_same(struct image_cache *cache, const char *other, const char *holder,
                struct error *error)
{
    LOCKED(cache);
    char id[DIGEST_TEXT_SIZE];
    int held = read_hold(cache, other, id, error);

    if (held <= 0)
        return held;
    return write_hold(cache, holder, id, error);
}

int
image_release(struct image_cache *cache, const char *holder, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    char id[DIGEST_TEXT_SIZE];
    int held = read_hold(cache, holder, id, error);

    if (held <= 0)
        return held;
    if (unlink(path_of(cache, &arena, IMAGES_HOLDS, holder)) < 0)
        return error_errno(error, "cannot release the image");

    cache_collect(cache, id);
    return 0;
}

int
image_list(struct image_cache *cache, struct driver_job *job, struct driver_images *images,
           struct error *error)
{
    LOCKED(cache);
    struct arena *arena = &job->arena;
    struct image image;
    const char *name;
    json_t *id;

    images->items =
        arena_alloc(arena, json_object_size(cache->names.ids) + 1, sizeof(*images->items));
    images->count = 0;
    json_object_foreach(cache->names.ids, name, id) {
        if (describe(cache, json_string_value(id), arena, &image, error) < 0)
            return -1;
        images->items[images->count++] =
            (struct driver_image){ arena_strdup(arena, name), image.id, image.size };
    }
    return 0;
}

static int
check_unused(const struct image_cache *cache, const char *name, const char *id, struct error *error)
{
    int holders = count_holders(cache, id, error);

    if (holders <= 0)
        return holders;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "image %s is in use by %d %s: delete %s first", name, holders,
                     holders == 1 ? "sandbox or snapshot" : "sandboxes or snapshots",
                     holders == 1 ? "it" : "them");
}

int
image_remove(struct image_cache *cache, struct driver_job *job, const char *name,
             struct error *error)
{
    int result = -1;

    lock(cache);
    const char *id = names_find(&cache->names, &job->arena, name);
    if (id == NULL)
        error_set(error, ERROR_NOT_FOUND, "there is no image \"%.300s\"", name);
    else if (!names_is_last(&cache->names, name) || check_unused(cache, name, id, error) == 0)
        result = names_remove(&cache->names, name, error);
    unlock(&cache);

    if (result == 0)
        cache_collect(cache, id);
    return result;
}
