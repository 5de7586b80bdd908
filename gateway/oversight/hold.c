#include "gateway/oversight/hold.h"

#include <openssl/sha.h>

#include "base/text.h"
#include "gateway/oversight/approvals.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/spec.h"
#include "gateway/sandbox/terms.h"
#include "policy/command_pattern.h"
#include "policy/simple_command.h"

#define DIGEST_SIZE (2 * SHA256_DIGEST_LENGTH + 1)

struct hold {
    struct approvals_subscriber subscriber;
    struct arena arena;
    const char *id;
    const Approval *decision; /* once it is being collected */
    bool writing;

    hold_ended *ended; /* NULL once it is freed */
    void *context;
};

static struct table by_id;

HeldCommand *
hold_describe(const struct sandbox *sandbox, const Link__Exec *exec, const char *caller,
              struct arena *arena)
{
    HeldCommand *held = wire_new(arena, &held_command__descriptor);
    struct strings environment = spec_environment(sandbox->record->spec, arena);

    held->workspace = sandbox->workspace;
    held->sandbox = sandbox->name;
    held->sandbox_id = sandbox->id;
    held->image = sandbox->placement.image == NULL ? "" : sandbox->placement.image;
    held->caller = caller;
    held->command = exec->command;
    held->n_command = exec->n_command;
    held->tty = exec->terminal != NULL;

    held->workdir = text_empty(exec->workdir) ? sandbox->workdir : exec->workdir;
    if (held->workdir[0] != '/')
        held->workdir = arena_printf(arena, "%s/%s", sandbox->workdir, exec->workdir);

    for (size_t i = 0; i < exec->n_environment; i++)
        strings_add(&environment, arena, exec->environment[i]);
    held->environment = environment.items;
    held->n_environment = environment.count;
    return held;
}

/*
 * TERM, or a provider's placeholder under the name of a secret. No list of the harmful variables,
 * such as BASH_ENV, could be complete.
 */
static bool
is_harmless(const char *variable)
{
    static const char *const marks[] = { "_KEY_", "_TOKEN_", "_SECRET_", "_PASSWORD_" };
    size_t length = strcspn(variable, "=");
    const char *name = text_after(variable + length, "=" GRANT_PLACEHOLDER);

    if (text_after(variable, "TERM=") != NULL)
        return strchr(variable, '/') == NULL;
    if (name == NULL || strlen(name) != length || strncmp(name, variable, length) != 0)
        return false;

    cleanup_free char *padded = xasprintf("_%s_", name);
    for (size_t i = 0; i < COUNT(marks); i++) {
        if (strstr(padded, marks[i]) != NULL)
            return true;
    }
    return false;
}

/* A terminal would edit the script on its way, and a shell reads on past a NUL. */
static const char *
match_script(const SandboxTerms *terms, const Link__Exec *exec, struct slice script)
{
    cleanup_arena struct arena arena = { 0 };

    if (!simple_command_is_script_reader(exec->command, exec->n_command) ||
        exec->terminal != NULL || memchr(script.data, '\0', script.size) != NULL)
        return NULL;

    const char *const words[] = { exec->command[0], "-c",
                                  arena_copy(&arena, script.data, script.size) };
    return command_patterns_match(terms->auto_approve, terms->n_auto_approve, words, COUNT(words));
}

const char *
hold_find_pattern(const struct sandbox *sandbox, const Link__Exec *exec, struct slice input,
                  bool streamed)
{
    const SandboxTerms *terms = terms_of(sandbox->record);

    if (!text_empty(exec->workdir) && !text_equal(exec->workdir, sandbox->workdir))
        return NULL;
    for (size_t i = 0; i < exec->n_environment; i++) {
        if (!is_harmless(exec->environment[i]))
            return NULL;
    }
    if (input.size > 0)
        return streamed ? NULL : match_script(terms, exec, input);
    return command_patterns_match(terms->auto_approve, terms->n_auto_approve, exec->command,
                                  exec->n_command);
}

static void
release(struct hold *hold)
{
    if (hold->ended == NULL && !hold->writing) {
        arena_free(&hold->arena);
        free(hold);
    }
}

void
hold_free(struct hold *hold)
{
    if (hold == NULL)
        return;

    approvals_unsubscribe(&hold->subscriber);
    table_remove(&by_id, hold->id);
    hold->ended = NULL;
    release(hold);
}

static void
end(struct hold *hold, const struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const Approval *decision = error == NULL ? wire_copy(hold->decision, &arena) : NULL;
    hold_ended *ended = hold->ended;
    void *context = hold->context;

    hold_free(hold);
    ended(context, decision, error);
}

static void
written(void *context, const struct error *error)
{
    struct hold *hold = context;

    hold->writing = false;
    if (hold->ended == NULL)
        release(hold);
    else if (error != NULL || hold->decision != NULL)
        end(hold, error);
}

static void
changed(struct approvals_subscriber *subscriber)
{
    struct hold *hold = CONTAINER_OF(subscriber, struct hold, subscriber);
    const ApprovalRecord *record = approvals_get(hold->id);
    struct error error;

    if (hold->writing || !approvals_is_settled(hold->id))
        return;

    if (record == NULL || record->collected) {
        error_set(&error, ERROR_ABORTED, "approval request %s has lapsed; try again", hold->id);
        end(hold, &error);
    } else if (record->approval->state != APPROVAL_STATE(PENDING)) {
        hold->decision = wire_copy(record->approval, &hold->arena);
        hold->writing = true;
        approvals_collect(record, written, hold);
    }
}

static int
compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* A client may send its variables in another order each time. */
static void
digest_of(const HeldCommand *held, char digest[DIGEST_SIZE])
{
    cleanup_arena struct arena arena = { 0 };
    HeldCommand *sorted = wire_copy(held, &arena);
    uint8_t bytes[SHA256_DIGEST_LENGTH];

    if (sorted->n_environment > 0)
        qsort(sorted->environment, sorted->n_environment, sizeof(char *), compare_texts);

    struct slice packed = wire_pack(sorted, &arena);
    text_hex(digest, SHA256(packed.data, packed.size, bytes), sizeof(bytes));
}

static const ApprovalRecord *
find_unattended(const char *digest)
{
    cleanup_arena struct arena arena = { 0 };
    struct records records = approvals_list(&arena);

    for (size_t i = 0; i < records.count; i++) {
        const ApprovalRecord *record = records.items[i];

        if (!record->collected && text_equal(record->digest, digest) &&
            table_get(&by_id, record->approval->id) == NULL)
            return record;
    }
    return NULL;
}

struct hold *
hold_begin(struct sandbox *sandbox, const HeldCommand *held, hold_ended *ended, void *context,
           struct error *error)
{
    cleanup_free struct hold *hold = xmalloc(sizeof(*hold));
    char digest[DIGEST_SIZE];

    *hold = (struct hold){ .subscriber.changed = changed, .ended = ended, .context = context };
    digest_of(held, digest);

    const ApprovalRecord *record = find_unattended(digest);
    if (record == NULL) {
        hold->writing = true;
        record = approvals_add(held, digest, terms_of(sandbox->record)->approval_timeout_ms,
                               written, hold, error);
    }
    if (record == NULL)
        return NULL;

    hold->id = arena_strdup(&hold->arena, record->approval->id);
    sandbox_log(sandbox, LOG_LEVEL_INFO, "a command waits on approval request %s", hold->id);
    table_put(&by_id, hold->id, hold);
    approvals_subscribe(&hold->subscriber);
    return take_pointer(&hold);
}

const char *
hold_id(const struct hold *hold)
{
    return hold->id;
}

const char *
hold_refusal(const Approval *approval, struct arena *arena)
{
    switch (approval->state) {
    case APPROVAL_STATE(APPROVED):
    case APPROVAL_STATE(EDITED):
        return NULL;
    case APPROVAL_STATE(EXPIRED):
        return "the command was rejected: no one approved it in time";
    default:
        return arena_printf(arena, "the command was rejected by %s: %s", approval->decider,
                            text_empty(approval->reason) ? "no reason given" : approval->reason);
    }
}

bool
hold_apply_edit(const Approval *approval, Link__Exec *exec)
{
    if (approval->state != APPROVAL_STATE(EDITED))
        return false;

    exec->command = approval->edited_command;
    exec->n_command = approval->n_edited_command;
    return true;
}
