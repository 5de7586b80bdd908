/* nacre.v1.Images. Each call is one job of a driver, which for an upload reads from a pipe. */
#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/api/api.h"
#include "gateway/driver/drivers.h"
#include "gateway/loop.h"
#include "gateway/template/pool.h"
#include "nacre/images.pb-c.h"

/* Well under LOOP_MAX_WORKERS, so that slow pulls never hold sandboxes up. */
#define MAX_JOBS 16
#define MAX_NAME_LENGTH 1024

struct image_call {
    struct rpc_call *call;
    struct job *job;

    /* Fixed before the job starts. */
    const char *name;
    const char *dockerfile;
    int source;

    /* The job's. */
    struct strings names;
    struct driver_images images;

    /* The pipe's other end, and what is still to go into it. */
    int sink;
    struct poller *poller;
    struct slice pending;
};

static unsigned running_jobs;

static void
close_sink(struct image_call *image)
{
    poller_free(take_pointer(&image->poller));
    close_fd(&image->sink);
}

/* The job is told first, so that it does not take the pipe's end for the end of the data. */
static void
cancelled(void *context)
{
    struct image_call *image = context;

    image->job->work.cancelled = true;
    close_sink(image);
}

static void
feed(void *context, UNUSED int events)
{
    struct image_call *image = context;

    while (image->pending.size > 0) {
        ssize_t written = write(image->sink, image->pending.data, image->pending.size);

        if (written < 0) {
            poller_want(image->poller, POLLER_WRITE);
            return;
        }
        image->pending.data += written;
        image->pending.size -= (size_t)written;
    }

    poller_want(image->poller, 0);
    rpc_receive(image->call);
}

static void
received(void *context, const void *message)
{
    struct image_call *image = context;
    const ImageUpload *upload = message;

    if (upload == NULL || image->sink < 0) {
        close_sink(image);
        return;
    }

    image->pending = (struct slice){ upload->data.data, upload->data.len };
    feed(image, 0);
}

static void
progressed(struct job *job, const char *reason, const char *message)
{
    struct image_call *image = job->context;
    cleanup_arena struct arena arena = { 0 };
    ImageEvent event = IMAGE_EVENT__INIT;

    event.reason = reason;
    event.message = text_escaped(&arena, message);
    if (!rpc_is_congested(image->call))
        rpc_send(image->call, &event);
}

/* Returns the call if the job succeeded, and otherwise fails it. */
static struct rpc_call *
end_job(struct job *job)
{
    struct image_call *image = job->context;

    running_jobs--;
    close_sink(image);
    close_fd(&image->source);

    if (job->result == 0)
        return image->call;
    rpc_fail(image->call, &job->error);
    return NULL;
}

static int
compare_names(const void *one, const void *other)
{
    return strcmp(((const struct driver_image *)one)->name,
                  ((const struct driver_image *)other)->name);
}

static void
reply_with_list(struct job *job)
{
    struct rpc_call *call = end_job(job);

    if (call == NULL)
        return;

    struct driver_images found = ((struct image_call *)job->context)->images;
    ListImagesResponse response = LIST_IMAGES_RESPONSE__INIT;
    struct arena *arena = &job->work.arena;

    if (found.count > 1)
        qsort(found.items, found.count, sizeof(*found.items), compare_names);

    response.images = arena_alloc(arena, found.count + 1, sizeof(Image *));
    for (; response.n_images < found.count; response.n_images++) {
        const struct driver_image *item = &found.items[response.n_images];
        Image *image = response.images[response.n_images] = wire_new(arena, &image__descriptor);

        image->name = item->name;
        image->id = item->id;
        image->size_bytes = item->size;
    }
    rpc_reply(call, &response);
}

static void
reply_with_names(struct job *job)
{
    struct rpc_call *call = end_job(job);

    if (call == NULL)
        return;

    struct strings *names = &((struct image_call *)job->context)->names;
    const char *name = ((struct image_call *)job->context)->name;
    ImageEvent event = IMAGE_EVENT__INIT;

    if (name != NULL)
        strings_add(names, &job->work.arena, name);
    log_info("%s by %s: %s", rpc_method(call)->name, rpc_caller(call)->name,
             text_join(&job->work.arena, names->items, names->count, ", "));

    for (size_t i = 0; i < names->count; i++)
        pools_image_changed(job->driver, names->items[i]);

    event.names = names->items;
    event.n_names = names->count;
    rpc_reply(call, &event);
}

static void
reply_removed(struct job *job)
{
    const RemoveImageResponse response = REMOVE_IMAGE_RESPONSE__INIT;
    struct rpc_call *call = end_job(job);

    if (call == NULL)
        return;

    const char *name = ((struct image_call *)job->context)->name;
    log_info("RemoveImage by %s: %s", rpc_caller(call)->name, name);
    pools_image_changed(job->driver, name);
    rpc_reply(call, &response);
}

static int
run_list(struct job *job)
{
    struct image_call *image = job->context;

    return job->driver->type->list_images(job->driver, &job->work, &image->images, &job->error);
}

static int
run_pull(struct job *job)
{
    struct image_call *image = job->context;

    return job->driver->type->pull_image(job->driver, &job->work, image->name, &job->error);
}

static int
run_load(struct job *job)
{
    struct image_call *image = job->context;

    return job->driver->type->load_image(job->driver, &job->work, image->source, &image->names,
                                         &job->error);
}

static int
run_build(struct job *job)
{
    struct image_call *image = job->context;
    const struct driver_build build = { image->name, image->dockerfile, image->source };

    return job->driver->type->build(job->driver, &job->work, &build, &job->error);
}

static int
run_remove(struct job *job)
{
    struct image_call *image = job->context;

    return job->driver->type->remove_image(job->driver, &job->work, image->name, &job->error);
}

static int
check_driver(const struct driver_type *driver, const struct job_type *type, struct error *error)
{
    if (type->run == run_build && driver->build == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the %s driver cannot build images: use the docker or podman driver, or "
                         "build the image elsewhere and bring it in with `docker save IMAGE | "
                         "openshell image load`",
                         driver->name);
    if (type->run != run_build && driver->list_images == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "the %s driver keeps no images",
                         driver->name);
    return 0;
}

static int
admit(const struct image_call *image, struct error *error)
{
    if (image->name != NULL && (text_empty(image->name) || strlen(image->name) > MAX_NAME_LENGTH))
        return error_invalid(error, "name", "must be an image's, of 1 to %d bytes",
                             MAX_NAME_LENGTH);
    if (running_jobs >= MAX_JOBS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "%d operations on images are under way, which is the limit: try again",
                         MAX_JOBS);
    return 0;
}

static int
open_pipe(struct image_call *image, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");

    (void)fcntl(ends[1], F_SETPIPE_SZ, (int)MIB);
    image->source = ends[0];
    image->sink = ends[1];
    image->poller = poller_new(image->sink, feed, image);
    return 0;
}

/* `name` is NULL for a call that takes none, and `upload` for one that streams nothing in. */
static void
begin(struct rpc_call *call, const struct job_type *type, const char *driver_name, const char *name,
      const ImageUpload *upload)
{
    static const struct rpc_events events = { .cancelled = cancelled, .received = received };
    struct image_call *image = arena_new(rpc_arena(call), struct image_call);
    struct error error;

    *image = (struct image_call){ .call = call, .name = name, .source = -1, .sink = -1 };
    if (upload != NULL && !text_empty(upload->dockerfile))
        image->dockerfile = upload->dockerfile;

    struct driver *driver =
        text_empty(driver_name) ? drivers_at(0) : drivers_get(driver_name, &error);
    if (driver == NULL || check_driver(driver->type, type, &error) < 0 ||
        admit(image, &error) < 0 || (upload != NULL && open_pipe(image, &error) < 0)) {
        rpc_fail(call, &error);
        return;
    }

    running_jobs++;
    image->job = job_start(type, driver, image);
    rpc_attend(call, &events, image);

    if (rpc_is_cancelled(call))
        cancelled(image);
    else if (upload != NULL)
        received(image, upload);
}

void
api_list_images(struct rpc_call *call, const void *message)
{
    static const struct job_type list = { run_list, NULL, reply_with_list };
    const ListImagesRequest *request = message;

    begin(call, &list, request->driver, NULL, NULL);
}

void
api_pull_image(struct rpc_call *call, const void *message)
{
    static const struct job_type pull = { run_pull, progressed, reply_with_names };
    const PullImageRequest *request = message;

    begin(call, &pull, request->driver, request->name, NULL);
}

void
api_load_image(struct rpc_call *call, const void *message)
{
    static const struct job_type load = { run_load, progressed, reply_with_names };
    const ImageUpload *upload = message;

    begin(call, &load, upload->driver, NULL, upload);
}

void
api_build_image(struct rpc_call *call, const void *message)
{
    static const struct job_type build = { run_build, progressed, reply_with_names };
    const ImageUpload *upload = message;

    begin(call, &build, upload->driver, upload->name, upload);
}

void
api_remove_image(struct rpc_call *call, const void *message)
{
    static const struct job_type remove = { run_remove, NULL, reply_removed };
    const RemoveImageRequest *request = message;

    begin(call, &remove, request->driver, request->name, NULL);
}
