#include "cli/policy.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml_tree.h"
#include "cli/sandbox.h"
#include "policy/policy.h"

#define EXIT_TIMEOUT 124
#define MAX_TIMEOUT_SECONDS (24 * 3600)

static int
read_input(struct buffer *text, struct error *error)
{
    ssize_t count;

    /* One byte past the limit is enough for the parser to name it. */
    while ((count = buffer_read(text, STDIN_FILENO, POLICY_MAX_FILE_SIZE + 1)) > 0)
        continue;
    return count == 0 || errno == ENOBUFS ? 0 : error_errno(error, "cannot read stdin");
}

SandboxPolicy *
policy_read_file(struct context *context, const char *path, struct strings *warnings,
                 struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };
    bool piped = text_equal(path, "-");

    if ((piped ? read_input(&text, error)
               : file_read(AT_FDCWD, path, POLICY_MAX_FILE_SIZE, &text, error)) < 0)
        return NULL;

    struct slice yaml = { (const uint8_t *)buffer_text(&text), text.size };
    return policy_parse(&context->arena, piped ? "stdin" : path, yaml, warnings, error);
}

void
policy_print_warnings(struct strings warnings)
{
    for (size_t i = 0; i < warnings.count; i++)
        output_warning("%s", warnings.items[i]);
}

static char *
format(struct context *context, const SandboxPolicy *policy, struct error *error)
{
    if (policy_accept(&context->arena, policy, NULL, error) != NULL)
        return policy_format(&context->arena, policy);

    error_wrap(error, "this release cannot show the gateway's policy");
    return NULL;
}

int
policy_print(struct context *context, const SandboxPolicy *policy, struct error *error)
{
    char *text = format(context, policy, error);

    if (text == NULL)
        return -1;

    /* A file gets the very text, so that it means the same when it is read again. */
    if (!isatty(STDOUT_FILENO)) {
        (void)fputs(text, stdout);
        return 0;
    }
    for (const char *line; (line = strsep(&text, "\n")) != NULL && text != NULL;)
        output_line(stdout, STYLE_PLAIN, "%s", line);
    return 0;
}

/* policy_format quotes all text that looks like anything else. The depth is the schema's. */
static json_t *
convert(const struct yaml_node *node)
{
    if (node->kind != YAML_MAP && node->kind != YAML_LIST) {
        if (!node->quoted && text_equal(node->text, "true"))
            return json_true();
        if (!node->quoted && text_equal(node->text, "false"))
            return json_false();
        if (!node->quoted && isdigit((uint8_t)node->text[0]))
            return json_integer(strtol(node->text, NULL, 10));
        return json_string(node->text);
    }

    json_t *collection = node->kind == YAML_MAP ? json_object() : json_array();
    for (const struct yaml_node *item = node->first; item != NULL; item = item->next) {
        if (node->kind == YAML_MAP)
            json_object_set_new(collection, item->key, convert(item));
        else
            json_array_append_new(collection, convert(item));
    }
    return collection;
}

json_t *
policy_document(struct context *context, const SandboxPolicy *policy, struct error *error)
{
    const char *text = format(context, policy, error);
    const struct yaml_node *tree =
        text == NULL ? NULL : yaml_tree_parse(&context->arena, "policy", text, strlen(text), error);

    return tree == NULL ? NULL : convert(tree);
}

const char *
policy_choose_sandbox(struct context *context, struct error *error)
{
    const char *given = context_operand(context, 0);

    if (!options_has(&context->options, "global"))
        return sandbox_choose(context, given, error);
    if (given == NULL)
        return "";

    context_misuse(context, error, "--global is about every sandbox: give it or a name, not both");
    return NULL;
}

GetSandboxConfigResponse *
policy_get_config(struct context *context, const char *sandbox, struct error *error)
{
    GetSandboxConfigRequest request = GET_SANDBOX_CONFIG_REQUEST__INIT;

    request.name = sandbox;
    request.workspace_scope = context_scope(context);
    if (context_connect(context, error) == NULL)
        return NULL;

    GetSandboxConfigResponse *config = context_call(
        context, OPENSHELL(GetSandboxConfig, get_sandbox_config_response), &request, error);
    if (config == NULL)
        sandbox_advise(sandbox, error);
    return config;
}

void
policy_keep_base(SandboxPolicy *policy)
{
    size_t kept = 0;

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        if (text_after(policy->network_policies[i]->key, POLICY_PROVIDER_PREFIX) == NULL)
            policy->network_policies[kept++] = policy->network_policies[i];
    }
    policy->n_network_policies = kept;
}

static int
confirm(const char *question, struct error *error)
{
    char answer[16];

    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "a global change requires confirmation; pass --yes");

    output_text(stderr, STYLE_BOLD, "%s Continue? [y/N] ", question);
    if (fgets(answer, sizeof(answer), stdin) == NULL || tolower((uint8_t)answer[0]) != 'y')
        return error_set(error, ERROR_ABORTED, "nothing was changed");
    return 0;
}

UpdateConfigResponse *
policy_send(struct context *context, const char *sandbox, UpdateConfigRequest *request,
            const char *question, struct error *error)
{
    uint64_t seconds = CONTEXT_QUICK_MS / 1000;

    request->sandbox = sandbox;
    request->global = text_empty(sandbox);
    request->workspace_scope = context_scope(context);
    if (context_number(context, "timeout", 1, MAX_TIMEOUT_SECONDS, &seconds, error) < 0)
        return NULL;
    if (request->global && !options_has(&context->options, "yes") && confirm(question, error) < 0)
        return NULL;

    cleanup_call struct call *call =
        context_start(context, OPENSHELL(UpdateConfig, update_config_response), request,
                      (int64_t)seconds * 1000, error);
    return call == NULL ? NULL : context_finish(context, call, "Putting it in force", error);
}

int
policy_submit(struct context *context, const GetSandboxConfigResponse *before, const char *sandbox,
              UpdateConfigRequest *request, struct error *error)
{
    const UpdateConfigResponse *reply = policy_send(context, sandbox, request, NULL, error);

    if (reply == NULL && error->code == ERROR_DEADLINE_EXCEEDED) {
        error_set(error, ERROR_DEADLINE_EXCEEDED,
                  "timeout waiting for the policy to load\nSee if it has with: %s policy list %s",
                  output_program(), sandbox);
        output_error(error);
        return EXIT_TIMEOUT;
    }
    if (reply == NULL)
        return -1;

    if (reply->version == before->version)
        output_done(stderr, "Policy unchanged (version %" PRIu32 ", hash: %.12s)", reply->version,
                    reply->policy_hash);
    else
        output_done(stderr, "Policy version %" PRIu32 " loaded (hash: %.12s)", reply->version,
                    reply->policy_hash);
    return 0;
}
