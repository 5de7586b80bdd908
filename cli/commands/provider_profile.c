/* provider list-profiles, and provider profile export, import, update, lint and delete. */
#include <dirent.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands/provider.h"
#include "cli/listing.h"
#include "cli/profile_file.h"

struct items {
    ProviderProfileImportItem **items;
    size_t count;
};

static WorkspaceSelector *
scope_of(struct context *context)
{
    bool is_shared = options_has(&context->options, "global") ||
                     options_has(&context->options, "global-profile");

    return is_shared ? NULL : context_scope(context);
}

const ProviderProfile *
provider_profile_get(struct context *context, const char *id, struct error *error)
{
    GetProviderProfileRequest request = GET_PROVIDER_PROFILE_REQUEST__INIT;

    request.id = id;
    request.workspace_scope = scope_of(context);

    const ProviderProfileResponse *reply = context_call(
        context, OPENSHELL(GetProviderProfile, provider_profile_response), &request, error);
    if (reply != NULL && reply->profile == NULL)
        error_set(error, ERROR_INTERNAL, "the gateway's answer holds no profile");
    return reply == NULL ? NULL : reply->profile;
}

static void
add_row(struct grid *grid, const void *item)
{
    const ProviderProfile *profile = item;
    const char *category =
        profile_word(grid->arena, &provider_profile_category__descriptor, (int)profile->category);

    grid_add(grid, STYLE_PLAIN, profile->id);
    grid_add(grid, STYLE_PLAIN, text_empty(category) ? "other" : category);
    grid_add(grid, STYLE_PLAIN, text_empty(profile->scope) ? profile->source : profile->scope);
    grid_add(grid, STYLE_PLAIN, arena_printf(grid->arena, "%zu", profile->n_endpoints));
    grid_add(grid, STYLE_PLAIN, profile->display_name);
}

static json_t *
document_of(struct context *context, const void *item)
{
    struct error error;
    json_t *document = profile_document(context, item, &error);

    if (document == NULL)
        output_error(&error);
    return document;
}

static int
run_list(struct context *context, struct error *error)
{
    ListProviderProfilesRequest request = LIST_PROVIDER_PROFILES_REQUEST__INIT;
    const struct listing listing = {
        .method = OPENSHELL(ListProviderProfiles, list_provider_profiles_response),
        .titles = "ID,CATEGORY,SCOPE,ENDPOINTS,NAME",
        .none = "No provider profiles found.",
        .row = add_row,
        .document = document_of,
    };

    request.workspace_scope = scope_of(context);
    return listing_print(context, &listing, &request.base, error);
}

static int
run_export(struct context *context, struct error *error)
{
    const ProviderProfile *profile =
        provider_profile_get(context, context_operand(context, 0), error);
    json_t *document = profile == NULL ? NULL : profile_document(context, profile, error);

    if (document == NULL)
        return -1;
    return document_print(document, context->format == FORMAT_JSON ? FORMAT_JSON : FORMAT_YAML,
                          stdout, error);
}

static int
is_profile_name(const struct dirent *entry)
{
    const char *name = entry->d_name;

    return name[0] != '.' && entry->d_type != DT_DIR &&
           (text_ends_with(name, ".yaml") || text_ends_with(name, ".yml") ||
            text_ends_with(name, ".json"));
}

static int
list_files(struct context *context, struct strings *paths, struct error *error)
{
    const char *folder = options_get(&context->options, "from");
    cleanup_free struct dirent **entries = NULL;

    *paths = options_all(&context->options, &context->arena, "file");
    if (folder == NULL)
        return paths->count > 0 ? 0 : context_misuse(context, error, "name a file with --file");

    int count = scandir(folder, &entries, is_profile_name, alphasort);
    if (count < 0)
        return error_errno(error, "cannot read %s", folder);
    for (int i = 0; i < count; i++) {
        strings_add(paths, &context->arena,
                    arena_printf(&context->arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    if (count == 0)
        return error_set(error, ERROR_NOT_FOUND, "%s has no .yaml, .yml or .json file", folder);
    return 0;
}

static ProviderProfileImportItem *
read_item(struct arena *arena, const char *path, struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };
    ProviderProfileImportItem *item = wire_new(arena, &provider_profile_import_item__descriptor);

    if (file_read(AT_FDCWD, text_equal(path, "-") ? "/dev/stdin" : path, PROFILE_FILE_MAX_SIZE,
                  &text, error) < 0)
        return NULL;

    item->source = text_escaped(arena, path);
    item->profile = profile_parse(arena, path, (struct slice){ text.data, text.size }, error);
    return item->profile == NULL ? NULL : item;
}

static int
read_items(struct context *context, struct items *items, struct error *error)
{
    struct strings paths;

    if (list_files(context, &paths, error) < 0)
        return -1;

    *items =
        (struct items){ arena_alloc(&context->arena, paths.count, sizeof(void *)), paths.count };
    for (size_t i = 0; i < paths.count; i++) {
        if ((items->items[i] = read_item(&context->arena, paths.items[i], error)) == NULL)
            return -1;
    }
    return 0;
}

/* Returns the exit status. */
static int
report(ProviderProfileDiagnostic *const *diagnostics, size_t count, bool passed, const char *news)
{
    for (size_t i = 0; i < count; i++)
        output_line(stderr, STYLE_BAD, "%s: %s: %s: %s", diagnostics[i]->severity,
                    diagnostics[i]->source, diagnostics[i]->field, diagnostics[i]->message);
    if (passed)
        output_line(stdout, STYLE_PLAIN, "%s", news);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int
run_import(struct context *context, struct error *error)
{
    ImportProviderProfilesRequest request = IMPORT_PROVIDER_PROFILES_REQUEST__INIT;
    struct items items;

    if (read_items(context, &items, error) < 0)
        return -1;
    request.profiles = items.items;
    request.n_profiles = items.count;
    request.workspace_scope = scope_of(context);

    const ImportProviderProfilesResponse *reply =
        context_call(context, OPENSHELL(ImportProviderProfiles, import_provider_profiles_response),
                     &request, error);
    if (reply == NULL)
        return -1;
    return report(reply->diagnostics, reply->n_diagnostics, reply->imported,
                  arena_printf(&context->arena, "Imported %zu provider profile%s.", items.count,
                               items.count == 1 ? "" : "s"));
}

static int
run_lint(struct context *context, struct error *error)
{
    LintProviderProfilesRequest request = LINT_PROVIDER_PROFILES_REQUEST__INIT;
    struct items items;

    if (read_items(context, &items, error) < 0)
        return -1;
    request.profiles = items.items;
    request.n_profiles = items.count;
    request.workspace_scope = scope_of(context);

    const LintProviderProfilesResponse *reply = context_call(
        context, OPENSHELL(LintProviderProfiles, lint_provider_profiles_response), &request, error);
    if (reply == NULL)
        return -1;
    return report(reply->diagnostics, reply->n_diagnostics, reply->valid,
                  "Provider profile lint passed.");
}

static int
run_update(struct context *context, struct error *error)
{
    UpdateProviderProfilesRequest request = UPDATE_PROVIDER_PROFILES_REQUEST__INIT;
    const char *path = options_get(&context->options, "file");

    if (path == NULL)
        return context_misuse(context, error, "name a file with --file");
    if ((request.profile = read_item(&context->arena, path, error)) == NULL)
        return -1;
    request.id = context_operand(context, 0);
    request.workspace_scope = scope_of(context);

    const UpdateProviderProfilesResponse *reply =
        context_call(context, OPENSHELL(UpdateProviderProfiles, update_provider_profiles_response),
                     &request, error);
    if (reply == NULL)
        return -1;
    return report(reply->diagnostics, reply->n_diagnostics, reply->updated,
                  "Updated provider profile.");
}

static int
run_delete(struct context *context, struct error *error)
{
    DeleteProviderProfileRequest request = DELETE_PROVIDER_PROFILE_REQUEST__INIT;

    request.id = context_operand(context, 0);
    request.workspace_scope = scope_of(context);
    if (context_call(context, OPENSHELL(DeleteProviderProfile, delete_provider_profile_response),
                     &request, error) == NULL)
        return -1;

    output_line(stdout, STYLE_PLAIN, "Deleted provider profile '%s'.", request.id);
    return 0;
}

/* clang-format off */
#define GLOBAL_FLAG { "global", 0, NULL, NULL, "The profiles that all workspaces share" }
#define FILE_FLAG { "file", 'f', "FILE", NULL, "A profile in YAML or JSON; - is stdin" }
/* clang-format on */

static const struct flag scope_flags[] = { GLOBAL_FLAG, { 0 } };
static const struct flag list_flags[] = { GLOBAL_FLAG, LISTING_FLAGS, { 0 } };
static const struct flag update_flags[] = { FILE_FLAG, GLOBAL_FLAG, { 0 } };

static const struct flag source_flags[] = {
    FILE_FLAG,
    { "from", 0, "FOLDER", NULL, "Each .yaml, .yml and .json file in a folder" },
    GLOBAL_FLAG,
    { 0 },
};

const struct command provider_list_profiles_command = {
    .name = "list-profiles",
    .summary = "List the types that a provider can have",
    .examples = TEXTS("provider list-profiles"),
    .flags = list_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command export_command = {
    .name = "export",
    .summary = "Print a profile as a file",
    .examples = TEXTS("provider profile export github"),
    .operands = "ID",
    .flags = scope_flags,
    .has_output = true,
    .run = run_export,
};

static const struct command import_command = {
    .name = "import",
    .summary = "Add profiles: all of them, or none",
    .examples = TEXTS("provider profile import --file crm.yaml"),
    .flags = source_flags,
    .conflicts = TEXTS("file from"),
    .run = run_import,
};

static const struct command update_command = {
    .name = "update",
    .summary = "Replace a profile with an edited export of it",
    .examples = TEXTS("provider profile update crm --file crm.yaml"),
    .operands = "ID",
    .flags = update_flags,
    .run = run_update,
};

static const struct command lint_command = {
    .name = "lint",
    .summary = "Check profiles without storing them",
    .examples = TEXTS("provider profile lint --from profiles"),
    .flags = source_flags,
    .conflicts = TEXTS("file from"),
    .run = run_lint,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete a profile that no sandbox uses",
    .examples = TEXTS("provider profile delete crm"),
    .operands = "ID",
    .flags = scope_flags,
    .run = run_delete,
};

static const struct command *const commands[] = {
    &export_command, &import_command, &update_command, &lint_command, &delete_command, NULL,
};

const struct command provider_profile_command = {
    .name = "profile",
    .summary = "Define types of provider",
    .examples = TEXTS("provider profile import --file crm.yaml"),
    .children = commands,
};
