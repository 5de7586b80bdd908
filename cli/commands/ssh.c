#include "cli/command.h"
#include "cli/sandbox.h"
#include "cli/ssh_config.h"
#include "cli/tunnel.h"

static int
run_config(struct context *context, struct error *error)
{
    const char *name = sandbox_choose(context, context_operand(context, 0), error);
    struct ssh_host host;

    if (name == NULL || ssh_config_describe(context, name, &host, error) < 0)
        return -1;

    (void)fputs(host.block, stdout);
    return 0;
}

static int
run_proxy(struct context *context, struct error *error)
{
    const struct tunnel_target target = { .sandbox = options_get(&context->options, "name") };
    struct pollfd fds[TUNNEL_FDS] = { 0 };
    enum call_state state;

    if (options_has(&context->options, "token") || options_has(&context->options, "sandbox-id"))
        return context_misuse(context, error,
                              "--token and --sandbox-id are refused: name the sandbox with --name");
    if (target.sandbox == NULL)
        return context_misuse(context, error, "--name is required");

    context_rename_flag(context, "gateway-name", "gateway");
    context_rename_flag(context, "server", "gateway-endpoint");
    if (context_connect(context, error) == NULL)
        return -1;

    struct tunnel *tunnel = tunnel_open(context, &target, STDIN_FILENO, STDOUT_FILENO);
    while ((state = tunnel_step(tunnel, fds, error)) == CALL_WAITING &&
           connection_wait(context->connection, fds, TUNNEL_FDS, -1, error) == 0)
        continue;
    tunnel_free(tunnel);

    /* ssh leaves without reading what is still on its way. */
    if (state == CALL_ENDED || error->number == EPIPE)
        return 0;
    return sandbox_advise(target.sandbox, error);
}

const struct command sandbox_ssh_config_command = {
    .name = "ssh-config",
    .summary = "Print what ssh, scp, sftp and rsync need to reach a sandbox",
    .details = "The host is called openshell-SANDBOX.WORKSPACE. The image needs no sshd.\n",
    .examples = TEXTS("sandbox ssh-config work >> ~/.ssh/config"),
    .operands = "[SANDBOX]",
    .run = run_config,
};

static const struct flag proxy_flags[] = {
    { "name", 0, "SANDBOX", NULL, "The sandbox" },

    /* In the blocks that NVIDIA's CLI writes. */
    { "gateway-name", 0, "GATEWAY", NULL, NULL },
    { "server", 0, "URL", NULL, NULL },

    /* What that CLI passes to itself. */
    { "token", 0, "TOKEN", NULL, NULL },
    { "sandbox-id", 0, "ID", NULL, NULL },
    { 0 },
};

const struct command ssh_proxy_command = {
    .name = "ssh-proxy",
    .details = "Joins its input and output to a sandbox's SSH server, as ssh's ProxyCommand.\n",
    .examples = TEXTS("ssh-proxy --name work"),
    .flags = proxy_flags,
    .run = run_proxy,
};
