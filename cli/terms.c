#include "cli/terms.h"

#include "base/number.h"
#include "base/text.h"
#include "policy/command_pattern.h"
#include "proto/annotations.h"

static const struct amount {
    const char *flag;
    const char *key;
    int (*parse)(const char *text, uint64_t *amount, struct error *);
    bool may_be_none;
} amounts[] = {
    { "lease", ANNOTATION_LEASE, number_parse_period, true },
    { "idle-sleep", ANNOTATION_IDLE_SLEEP, number_parse_period, true },
    { "approval-timeout", ANNOTATION_APPROVAL_TIMEOUT, number_parse_period, false },
    { "exec-timeout", ANNOTATION_EXEC_TIMEOUT, number_parse_period, false },
    { "exec-output", ANNOTATION_EXEC_OUTPUT, number_parse_bytes, false },
};

static int
read_approval(struct context *context, CreateSandboxRequest *request, struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings patterns = options_all(&context->options, arena, "auto-approve");

    if (command_patterns_check(patterns.items, patterns.count, error) < 0)
        return context_misuse(context, error, "--auto-approve: %s", error->message);
    if (patterns.count > 0)
        MAP_PUT(arena, request, annotations, ANNOTATION_AUTO_APPROVE,
                text_join(arena, patterns.items, patterns.count, "\n"));

    if (options_has(&context->options, "require-approval"))
        MAP_PUT(arena, request, annotations, ANNOTATION_REQUIRE_APPROVAL, "true");
    if (options_has(&context->options, "no-require-approval"))
        MAP_PUT(arena, request, annotations, ANNOTATION_REQUIRE_APPROVAL, "false");
    return 0;
}

int
terms_read_flags(struct context *context, CreateSandboxRequest *request, struct error *error)
{
    for (const struct amount *amount = amounts; amount < amounts + COUNT(amounts); amount++) {
        const char *text = options_get(&context->options, amount->flag);
        uint64_t unused;

        if (text == NULL)
            continue;
        if (!(amount->may_be_none && text_equal(text, "none")) &&
            amount->parse(text, &unused, error) < 0)
            return context_misuse(context, error, "--%s: %s", amount->flag, error->message);

        MAP_PUT(&context->arena, request, annotations, amount->key, text);
    }
    return read_approval(context, request, error);
}
