#include "gateway/api/staging.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/sandbox_create.h"
#include "gateway/driver/drivers.h"
#include "gateway/loop.h"
#include "proto/annotations.h"
#include "proto/map.h"
#include "proto/time.h"

#define LIFETIME_MS (30 * 60 * 1000)
#define MAX_BYTES ((uint64_t)10 << 30)
#define MAX_FILE_NAME 255
#define MAX_TOKENS_OF_CALLER 4
#define MAX_SLOTS 4096

#define TOKEN_FIELD "spec.template.driver_config"

/* A file that may come to be. It is removed when the timer fires, if no driver has taken it. */
struct slot {
    struct arena arena;
    const char *path;
    struct timer *timer;
    LIST_ENTRY(slot) entry;

    char token[RANDOM_UUID_SIZE]; /* "" once it is used, and then the rest has no meaning */
    const char *caller;
    const char *workspace;
    const char *image;
    uint64_t size;
};

static LIST_HEAD(, slot) slots;

/* Drivers that have one share it. */
static const char *
staging_folder(void)
{
    for (size_t i = 0; i < drivers_count(); i++) {
        if (drivers_at(i)->staging_folder != NULL)
            return drivers_at(i)->staging_folder;
    }
    return NULL;
}

static void
remove_file(void *context)
{
    struct error ignored;

    (void)file_remove_tree(AT_FDCWD, ((struct slot *)context)->path, &ignored);
}

static void
free_slot(void *context)
{
    struct slot *slot = context;

    LIST_REMOVE(slot, entry);
    timer_free(slot->timer);
    arena_free(&slot->arena);
    free(slot);
}

static void
expire(void *context)
{
    ((struct slot *)context)->token[0] = '\0';
    loop_work(remove_file, free_slot, context);
}

static struct slot *
add_slot(const char *file)
{
    struct slot *slot = xcalloc(1, sizeof(*slot));

    slot->path = arena_printf(&slot->arena, "%s/%s", staging_folder(), file);
    slot->timer = timer_new(expire, slot);
    timer_start(slot->timer, LIFETIME_MS);
    LIST_INSERT_HEAD(&slots, slot, entry);
    return slot;
}

/* They are not removed now, since a sandbox that is half made may need one. */
int
staging_open(struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings files = { 0 };

    if (staging_folder() != NULL &&
        file_list(AT_FDCWD, staging_folder(), &arena, &files, error) < 0)
        return -1;

    for (size_t i = 0; i < files.count; i++)
        add_slot(files.items[i]);
    return 0;
}

static int
check_request(const BeginRootfsTarStagingRequest *request, struct error *error)
{
    if (staging_folder() == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "only the local and vm drivers take a root file system; make an image of "
                         "it, as with `docker import`");
    if (text_empty(request->file_name) || strlen(request->file_name) > MAX_FILE_NAME ||
        strchr(request->file_name, '/') != NULL)
        return error_invalid(error, "file_name", "must be 1 to %d bytes, with no slash",
                             MAX_FILE_NAME);
    if (request->size_bytes == 0 || request->size_bytes > MAX_BYTES)
        return error_invalid(error, "size_bytes", "must be from 1 to %" PRIu64, MAX_BYTES);
    return 0;
}

static int
check_room(const char *caller, struct error *error)
{
    const struct slot *slot;
    size_t all = 0, own = 0;

    LIST_FOREACH(slot, &slots, entry) {
        all++;
        own += !text_empty(slot->token) && text_equal(slot->caller, caller);
    }

    if (own >= MAX_TOKENS_OF_CALLER)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "you have %d unused staging tokens, which is the limit: use one, or wait "
                         "until it expires",
                         MAX_TOKENS_OF_CALLER);
    if (all >= MAX_SLOTS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "%d root file systems were staged lately, which is the limit: try later",
                         MAX_SLOTS);
    return 0;
}

void
api_begin_rootfs_tar_staging(struct rpc_call *call, const void *message)
{
    const BeginRootfsTarStagingRequest *request = message;
    BeginRootfsTarStagingResponse response = BEGIN_ROOTFS_TAR_STAGING_RESPONSE__INIT;
    char file[RANDOM_UUID_SIZE];
    struct error error;
    const char *workspace = scope_workspace(call, request->workspace_scope, &error);

    if (workspace == NULL || check_request(request, &error) < 0 ||
        check_room(rpc_caller(call)->name, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    random_uuid(file);
    struct slot *slot = add_slot(file);
    random_uuid(slot->token);
    slot->caller = arena_strdup(&slot->arena, rpc_caller(call)->name);
    slot->workspace = arena_strdup(&slot->arena, workspace);
    slot->image = arena_printf(&slot->arena, DRIVER_STAGED_IMAGE "%s", file);
    slot->size = request->size_bytes;

    response.staging_token = slot->token;
    response.upload_path = slot->path;
    response.max_bytes = MAX_BYTES;
    response.expiration_time = timestamp_from_ms(rpc_arena(call), clock_wall_ms() + LIFETIME_MS);
    rpc_reply(call, &response);
}

static const Struct__FieldsEntry *
only_field(const Struct *object)
{
    return object != NULL && object->n_fields == 1 ? object->fields[0] : NULL;
}

/* The token in { DRIVER: { rootfs_tar_staging_token: TOKEN } }, or NULL for any other shape. */
static const char *
token_in(const Struct *config)
{
    const Struct__FieldsEntry *driver = only_field(config);

    if (driver == NULL || driver->value->kind_case != VALUE__KIND_STRUCT_VALUE)
        return NULL;

    const Struct__FieldsEntry *setting = only_field(driver->value->struct_value);
    if (setting == NULL || !text_equal(setting->key, "rootfs_tar_staging_token") ||
        setting->value->kind_case != VALUE__KIND_STRING_VALUE)
        return NULL;
    return setting->value->string_value;
}

static struct slot *
find_slot(struct rpc_call *call, const WorkspaceSelector *scope, const char *token,
          struct error *error)
{
    const char *workspace = scope_workspace(call, scope, error);
    struct slot *slot;

    if (workspace == NULL)
        return NULL;

    LIST_FOREACH(slot, &slots, entry) {
        if (strlen(token) == RANDOM_UUID_SIZE - 1 &&
            CRYPTO_memcmp(slot->token, token, RANDOM_UUID_SIZE) == 0 &&
            text_equal(slot->caller, rpc_caller(call)->name) &&
            text_equal(slot->workspace, workspace))
            return slot;
    }
    error_set(error, ERROR_FAILED_PRECONDITION,
              "the staging token is used up, has expired, or is not one that this gateway gave you "
              "for this workspace; stage the archive again");
    return NULL;
}

static int
check_upload(const struct slot *slot, struct error *error)
{
    struct stat file;

    if (lstat(slot->path, &file) < 0 || !S_ISREG(file.st_mode))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "no file was written to %s on the gateway's host", slot->path);
    if ((uint64_t)file.st_size != slot->size)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the staged archive has %jd bytes, where %" PRIu64 " were announced",
                         (intmax_t)file.st_size, slot->size);
    return 0;
}

static int
check_sources(const CreateSandboxRequest *request, const char *driver_name, struct error *error)
{
    const char *named = MAP_GET(request, annotations, ANNOTATION_DRIVER);
    const struct driver *driver = drivers_get(driver_name, error);

    if (driver == NULL)
        return error_invalid(error, TOKEN_FIELD, "%s", error->message);
    if (driver->staging_folder == NULL)
        return error_invalid(error, TOKEN_FIELD,
                             "the %s driver takes no root file system; make an image of it, as "
                             "with `docker import`",
                             driver_name);
    if (named != NULL && !text_equal(named, driver_name))
        return error_invalid(error, TOKEN_FIELD, "is for another driver than %s names",
                             ANNOTATION_DRIVER);
    if (!text_empty(request->spec->template_->image))
        return error_invalid(error, TOKEN_FIELD, "give either a staging token or an image");
    return 0;
}

const CreateSandboxRequest *
staging_redeem(struct rpc_call *call, const CreateSandboxRequest *request, struct error *error)
{
    const SandboxTemplate *template = request->spec == NULL ? NULL : request->spec->template_;
    const char *token = template == NULL ? NULL : token_in(template->driver_config);
    struct arena *arena = rpc_arena(call);

    if (token == NULL)
        return request;

    const char *driver = only_field(template->driver_config)->key;
    struct slot *slot = find_slot(call, request->workspace_scope, token, error);
    if (slot == NULL || check_sources(request, driver, error) < 0 || check_upload(slot, error) < 0)
        return NULL;

    CreateSandboxRequest *plain = wire_copy(request, arena);
    plain->spec->template_->driver_config = NULL;
    plain->spec->template_->image = arena_strdup(arena, slot->image);
    MAP_PUT(arena, plain, annotations, ANNOTATION_DRIVER, driver);
    if (create_check(call, plain, NULL, error) < 0)
        return NULL;

    /* The driver gets its full time to open the file. */
    slot->token[0] = '\0';
    timer_start(slot->timer, LIFETIME_MS);
    return plain;
}
