#include "cli/ssh_config.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/folders.h"

#define MAX_USER_CONFIG (16 * MIB)

/* ssh expands % and then hands the line to a shell. It also wants its quotes in pairs. */
static void
add_word(struct buffer *line, const char *word)
{
    buffer_append_text(line, " '");
    for (; *word != '\0'; word++) {
        if (*word == '\'' || *word == '\\')
            buffer_printf(line, "'\\%c'", *word);
        else if (*word == '%')
            buffer_append_text(line, "%%");
        else
            buffer_append(line, word, 1);
    }
    buffer_append_text(line, "'");
}

static const char *
proxy_command(struct context *context, const char *sandbox, struct error *error)
{
    const struct registration *gateway = context_gateway(context, error);
    const char *endpoint = options_get(&context->options, "gateway-endpoint");
    cleanup_free char *program = realpath("/proc/self/exe", NULL);
    cleanup_buffer struct buffer line = { 0 };

    if (gateway == NULL)
        return NULL;
    if (program == NULL) {
        error_errno(error, "cannot find this program's own path");
        return NULL;
    }

    const char *const flags[][2] = {
        { "gateway", gateway->name },
        { "gateway-endpoint", endpoint },
        { "workspace", context_workspace(context) },
        { "name", sandbox },
    };
    add_word(&line, program);
    buffer_append_text(&line, " ssh-proxy");
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (flags[i][1] != NULL) {
            buffer_printf(&line, " --%s", flags[i][0]);
            add_word(&line, flags[i][1]);
        }
    }

    const char *command = text_escaped(&context->arena, buffer_text(&line));
    if (text_equal(command, buffer_text(&line)))
        return command;
    error_set(error, ERROR_INVALID_ARGUMENT, "a name or path has a control character:%s", command);
    return NULL;
}

/* An alias is a pattern, a host name and a file name, so it has only what is plain in all. */
static const char *
alias_of(struct context *context, const char *sandbox)
{
    cleanup_buffer struct buffer alias = { 0 };
    const char *name = arena_printf(&context->arena, "%s.%s", sandbox, context_workspace(context));

    for (const unsigned char *byte = (const unsigned char *)name; *byte != '\0'; byte++)
        buffer_printf(&alias, isalnum(*byte) || strchr(".-", *byte) ? "%c" : "_%02x", *byte);
    return arena_printf(&context->arena, "openshell-%s", buffer_text(&alias));
}

int
ssh_config_describe(struct context *context, const char *sandbox, struct ssh_host *host,
                    struct error *error)
{
    const char *command = proxy_command(context, sandbox, error);

    if (command == NULL)
        return -1;

    /* The proxy checks the gateway's certificate, which leaves a host key nothing to prove. */
    host->alias = alias_of(context, sandbox);
    host->block = arena_printf(&context->arena,
                               "Host %s\n"
                               "    User sandbox\n"
                               "    StrictHostKeyChecking no\n"
                               "    UserKnownHostsFile /dev/null\n"
                               "    GlobalKnownHostsFile /dev/null\n"
                               "    LogLevel ERROR\n"
                               "    ProxyCommand%s\n",
                               host->alias, command);
    return 0;
}

/* After a Host or Match line, a line applies to those hosts alone. */
static bool
applies_to_all(struct arena *arena, const char *config, const char *wanted)
{
    struct strings lines = text_split(arena, config, '\n');

    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        const char *keyword = arena_copy(arena, line, strcspn(line, " \t="));

        if (strcasecmp(keyword, "Host") == 0 || strcasecmp(keyword, "Match") == 0)
            return false;
        if (text_equal(line, wanted))
            return true;
    }
    return false;
}

static int
add_first_line(struct arena *arena, const char *path, const char *line, struct error *error)
{
    cleanup_free char *target = realpath(path, NULL);
    cleanup_buffer struct buffer before = { 0 }, after = { 0 };
    struct stat status = { .st_mode = 0600 };

    if (target != NULL && stat(target, &status) == 0 &&
        file_read(AT_FDCWD, target, MAX_USER_CONFIG, &before, error) < 0)
        return -1;
    if (applies_to_all(arena, buffer_text(&before), line))
        return 0;

    if (text_after(buffer_text(&before), BYTE_ORDER_MARK) != NULL)
        buffer_consume(&before, strlen(BYTE_ORDER_MARK));
    buffer_printf(&after, "%s\n\n", line);
    buffer_move(&after, &before, before.size);
    return file_replace(target != NULL ? target : path, after.data, after.size,
                        status.st_mode & ACCESSPERMS, error);
}

int
ssh_config_install(struct context *context, const struct ssh_host *host, struct error *error)
{
    struct arena *arena = &context->arena;
    const char *config = folders_config(arena, error);
    const char *home = getenv("HOME");

    if (config == NULL)
        return -1;
    if (text_empty(home) || strpbrk(config, "\"\\\n*?[") != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "HOME is not set, or ssh cannot include files from %s\n"
                         "Add the output of `sandbox ssh-config` to ssh's configuration yourself",
                         config);

    const char *ours = arena_printf(arena, "%s/ssh", config);
    const char *theirs = arena_printf(arena, "%s/.ssh", home);
    if (file_make_folders(AT_FDCWD, ours, 0700, error) < 0 ||
        file_make_folders(AT_FDCWD, theirs, 0700, error) < 0 ||
        file_replace(arena_printf(arena, "%s/%s.conf", ours, host->alias), host->block,
                     strlen(host->block), 0600, error) < 0)
        return -1;

    return add_first_line(arena, arena_printf(arena, "%s/config", theirs),
                          arena_printf(arena, "Include \"%s/*.conf\"", ours), error);
}
