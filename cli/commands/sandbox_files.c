#include "cli/command.h"
#include "cli/copy/copy.h"

static int
run_upload(struct context *context, struct error *error)
{
    const char *source = context_operand(context, 1);

    if (copy_check_source(source, error) < 0)
        return -1;
    return copy_upload(context, context_operand(context, 0), source, context_operand(context, 2),
                       error);
}

static int
run_download(struct context *context, struct error *error)
{
    return copy_download(context, context_operand(context, 0), context_operand(context, 1),
                         context_operand(context, 2), error);
}

static const struct flag upload_flags[] = {
    { "no-git-ignore", 0, NULL, NULL, "Also send .git, and what git ignores" },
    { 0 },
};

const struct command sandbox_upload_command = {
    .name = "upload",
    .summary = "Copy a file or folder into a sandbox",
    .details = "A file goes where cp would put it. A folder goes into DESTINATION under its own\n"
               "name; FOLDER/. sends only what it holds. The default is the working folder.\n",
    .examples = TEXTS("sandbox upload work ./project", "sandbox upload work a.json /tmp/b.json"),
    .operands = "SANDBOX PATH [DESTINATION]",
    .flags = upload_flags,
    .run = run_upload,
};

const struct command sandbox_download_command = {
    .name = "download",
    .summary = "Copy a file or folder out of a sandbox",
    .details = "A file goes where cp would put it. What a folder holds goes into DESTINATION.\n"
               "The default is the current folder.\n",
    .examples = TEXTS("sandbox download work report.pdf", "sandbox download work project/dist out"),
    .operands = "SANDBOX PATH [DESTINATION]",
    .run = run_download,
};
