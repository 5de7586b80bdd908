#include "cli/command.h"

extern const struct command sandbox_command;
extern const struct command forward_command;
extern const struct command service_command;
extern const struct command approval_command;
extern const struct command term_command;
extern const struct command logs_command;
extern const struct command audit_command;
extern const struct command policy_command;
extern const struct command rule_command;
extern const struct command settings_command;
extern const struct command image_command;
extern const struct command snapshot_command;
extern const struct command provider_command;
extern const struct command inference_command;
extern const struct command gateway_command;
extern const struct command client_command;
extern const struct command workspace_command;
extern const struct command whoami_command;
extern const struct command status_command;
extern const struct command doctor_command;
extern const struct command completions_command;
extern const struct command complete_command;
extern const struct command ssh_proxy_command;

/* In the order of the help page. */
static const struct command *const groups[] = {
    /* clang-format off */
    &sandbox_command,
    &forward_command,
    &service_command,
    &approval_command,
    &term_command,
    &logs_command,
    &audit_command,
    &policy_command,
    &rule_command,
    &settings_command,
    &image_command,
    &snapshot_command,
    &provider_command,
    &inference_command,
    &gateway_command,
    &client_command,
    &workspace_command,
    &whoami_command,
    &status_command,
    &doctor_command,
    &completions_command,
    &complete_command,
    &ssh_proxy_command,
    NULL,
    /* clang-format on */
};

const struct command root_command = {
    .summary = "Run commands in sandboxes, through a Nacre gateway",
    .examples = TEXTS("sandbox create --name work", "sandbox exec -n work -- python3 --version",
                      "sandbox create --help"),
    .children = groups,
};
