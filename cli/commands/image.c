#include <fcntl.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/image/build.h"
#include "cli/image/transfer.h"
#include "cli/output.h"

#define SHORT_ID_DIGITS 12

static void
add_row(struct grid *grid, const Image *image)
{
    const char *digits = text_after(image->id, "sha256:");

    grid_add(grid, STYLE_PLAIN, image->name);
    grid_add(
        grid, STYLE_DIM,
        arena_printf(grid->arena, "%.*s", SHORT_ID_DIGITS, digits != NULL ? digits : image->id));
    grid_add(grid, STYLE_PLAIN,
             arena_printf(grid->arena, "%.1f MiB", (double)image->size_bytes / MIB));
}

static json_t *
list_document(const ListImagesResponse *list)
{
    json_t *documents = json_array();

    for (size_t i = 0; i < list->n_images; i++) {
        json_t *document = json_object();

        document_put_text(document, "name", list->images[i]->name);
        document_put_text(document, "id", list->images[i]->id);
        document_put_number(document, "size_bytes", (int64_t)list->images[i]->size_bytes);
        json_array_append_new(documents, document);
    }
    return documents;
}

static int
run_list(struct context *context, struct error *error)
{
    ListImagesRequest request = LIST_IMAGES_REQUEST__INIT;

    request.driver = transfer_driver(context);
    const ListImagesResponse *list =
        context_call(context, IMAGES(ListImages, list_images_response), &request, error);
    if (list == NULL)
        return -1;

    if (context->format != FORMAT_TABLE)
        return document_print(list_document(list), context->format, stdout, error);
    if (list->n_images == 0) {
        puts("No images found.");
        return 0;
    }

    struct grid grid = grid_start(&context->arena, "NAME,ID,SIZE");
    for (size_t i = 0; i < list->n_images; i++)
        add_row(&grid, list->images[i]);
    grid_print(&grid, stdout);
    return 0;
}

static int
finish(struct transfer *transfer, const char *verb, struct error *error)
{
    if (transfer_finish(transfer, error) < 0)
        return -1;

    for (size_t i = 0; i < transfer->names.count; i++)
        output_done(stdout, "%s image %s", verb, transfer->names.items[i]);
    return 0;
}

static int
run_pull(struct context *context, struct error *error)
{
    PullImageRequest request = PULL_IMAGE_REQUEST__INIT;

    request.driver = transfer_driver(context);
    for (size_t i = 0; (request.name = context_operand(context, i)) != NULL; i++) {
        cleanup_transfer struct transfer transfer = { 0 };

        if (transfer_start(&transfer, context, IMAGES(PullImage, image_event), &request, error) <
                0 ||
            finish(&transfer, "Pulled", error) < 0)
            return -1;
    }
    return 0;
}

static int
run_load(struct context *context, struct error *error)
{
    const char *path = context_operand(context, 0);
    bool is_stdin = path == NULL || text_equal(path, "-");
    cleanup_transfer struct transfer transfer = { 0 };
    ImageUpload request = IMAGE_UPLOAD__INIT;

    if (is_stdin && isatty(STDIN_FILENO))
        return context_misuse(context, error, "name an archive, or pipe one in");

    cleanup_fd int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", is_stdin ? "stdin" : path);

    request.driver = transfer_driver(context);
    if (transfer_start(&transfer, context, IMAGES(LoadImage, image_event), &request, error) < 0 ||
        transfer_send_file(&transfer, fd, UINT64_MAX, error) < 0)
        return -1;
    return finish(&transfer, "Loaded", error);
}

static int
run_build(struct context *context, struct error *error)
{
    const char *name = build_image(context, context_operand(context, 0),
                                   options_get(&context->options, "name"), error);

    if (name == NULL)
        return -1;
    output_done(stdout, "Built image %s", name);
    return 0;
}

static int
run_remove(struct context *context, struct error *error)
{
    RemoveImageRequest request = REMOVE_IMAGE_REQUEST__INIT;
    int status = EXIT_SUCCESS;

    if (context_connect(context, error) == NULL)
        return -1;

    request.driver = transfer_driver(context);
    for (size_t i = 0; (request.name = context_operand(context, i)) != NULL; i++) {
        cleanup_call struct call *call = context_start(
            context, IMAGES(RemoveImage, remove_image_response), &request, CONTEXT_SLOW_MS, error);

        if (call != NULL && context_finish(context, call, "Removing the image", error) != NULL) {
            output_done(stdout, "Removed image %s", request.name);
        } else {
            output_error(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

#define DRIVER_FLAG                                                                        \
    {                                                                                      \
        "driver", 0, "NAME", NULL, "Which of the gateway's drivers; by default, the first" \
    }

static const struct flag driver_flags[] = { DRIVER_FLAG, { 0 } };

static const struct flag build_flags[] = {
    { "name", 0, "IMAGE", NULL, "What to call it; by default, a name made from its path" },
    DRIVER_FLAG,
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "List images",
    .examples = TEXTS("image list", "image list --driver docker --output json"),
    .flags = driver_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command pull_command = {
    .name = "pull",
    .summary = "Get images from their registries, or bring them up to date",
    .details = "The gateway pulls, with the logins that its user saved with docker or podman.\n",
    .examples = TEXTS("image pull python:3.13-slim"),
    .operands = "IMAGE...",
    .flags = driver_flags,
    .run = run_pull,
};

static const struct command load_command = {
    .name = "load",
    .summary = "Load images from an OCI or `docker save` archive",
    .details = "The archive may be compressed. With no file, it is read from stdin.\n",
    .examples = TEXTS("image load agent.tar"),
    .operands = "[FILE]",
    .flags = driver_flags,
    .run = run_load,
};

static const struct command build_command = {
    .name = "build",
    .summary = "Build an image from a Dockerfile, or a folder with one",
    .details = "The Dockerfile's folder is sent to the gateway, less what .dockerignore names.\n",
    .examples = TEXTS("image build . --name localhost/agent --driver docker"),
    .operands = "PATH",
    .flags = build_flags,
    .run = run_build,
};

static const struct command remove_command = {
    .name = "remove",
    .aliases = TEXTS("rm", "delete"),
    .summary = "Remove images that no sandbox uses",
    .examples = TEXTS("image remove python:3.13-slim"),
    .operands = "IMAGE...",
    .flags = driver_flags,
    .run = run_remove,
};

static const struct command *const commands[] = {
    &list_command, &pull_command, &load_command, &build_command, &remove_command, NULL,
};

const struct command image_command = {
    .name = "image",
    .summary = "Manage the images that sandboxes are made from",
    .examples = TEXTS("image pull python:3.13-slim", "image list"),
    .children = commands,
};
