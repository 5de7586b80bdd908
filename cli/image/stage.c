#include "cli/image/stage.h"

#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/structure.h"

bool
stage_is_root(const char *from)
{
    static const char *const endings[] = { ".tar",     ".tar.gz", ".tgz",
                                           ".tar.zst", ".tar.xz", ".tar.bz2" };

    /* An image's name or tag may end so too, but then it is no file and does not start as one. */
    bool is_path = strspn(from, "./~") > 0 || access(from, F_OK) == 0;

    for (size_t i = 0; is_path && i < COUNT(endings); i++) {
        if (text_ends_with(from, endings[i]))
            return true;
    }
    return false;
}

static const char *
choose_driver(struct context *context, struct error *error)
{
    const GetGatewayInfoRequest request = GET_GATEWAY_INFO_REQUEST__INIT;

    if (options_has(&context->options, "driver"))
        return options_get(&context->options, "driver");

    const GetGatewayInfoResponse *info = context_call(
        context, OPENSHELL(GetGatewayInfo, get_gateway_info_response), &request, error);
    if (info == NULL)
        return NULL;
    return info->n_compute_drivers > 0 ? info->compute_drivers[0]->name : "";
}

/* The gateway chooses the path, so nothing that is there already is written to. */
static int
copy_to(const char *path, int source, struct error *error)
{
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent;

    if (fd < 0) {
        error_errno(error, "cannot write %s", path);
        return error_wrap(error, "only the gateway's user, on its host, can stage an archive; "
                                 "from elsewhere, make an image of it and use `image load`");
    }

    while ((sent = sendfile(fd, source, NULL, 64 * MIB)) > 0)
        continue;
    if (sent == 0)
        return 0;

    error_errno(error, "cannot write %s", path);
    (void)unlink(path);
    return -1;
}

int
stage_root(struct context *context, SandboxTemplate *template, struct error *error)
{
    BeginRootfsTarStagingRequest request = BEGIN_ROOTFS_TAR_STAGING_REQUEST__INIT;
    cleanup_fd int fd = open(template->image, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return error_errno(error, "cannot open %s", template->image);
    if (!S_ISREG(file.st_mode) || file.st_size == 0)
        return context_misuse(context, error, "%s is not an archive", template->image);
    if (template->driver_config != NULL)
        return context_misuse(context, error, "give either an archive or --driver-config-json");

    const char *driver = choose_driver(context, error);
    if (driver == NULL)
        return -1;

    request.workspace_scope = context_scope(context);
    request.file_name = text_escaped(&context->arena, basename(template->image));
    request.size_bytes = (uint64_t)file.st_size;
    const BeginRootfsTarStagingResponse *slot =
        context_call(context, OPENSHELL(BeginRootfsTarStaging, begin_rootfs_tar_staging_response),
                     &request, error);
    if (slot == NULL || copy_to(slot->upload_path, fd, error) < 0)
        return -1;

    json_auto_t *config = json_pack("{s:{s:s}}", text_escaped(&context->arena, driver),
                                    "rootfs_tar_staging_token", slot->staging_token);
    template->driver_config = structure_of_json(&context->arena, config);
    template->image = "";
    return 0;
}
