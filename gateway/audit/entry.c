#include "gateway/audit/entry.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/audit/chain.h"
#include "gateway/audit/redact.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/spec.h"
#include "gateway/sandbox/terms.h"
#include "proto/time.h"
#include "proto/wire.h"

#define MAX_ARGUMENTS (4 * KIB)
#define MAX_SCRIPT KIB
#define MAX_VARIABLES KIB
#define MAX_NAME 256

/* What an item of a list costs beside its text. */
#define ITEM_COST 4

struct words {
    struct strings list;
    size_t size;
    bool truncated;
};

struct audit_entry {
    struct arena arena;
    AuditRecord record;
    uint64_t handle;
    int64_t began_ms;
    struct words arguments;

    struct strings secrets;
    bool reads_script;
    size_t script_size;
    uint8_t script[MAX_SCRIPT + REDACT_LOOKAHEAD];
};

static const char *
keep(struct audit_entry *entry, const char *text, size_t most)
{
    struct slice bytes = { (const uint8_t *)text, strlen(text) };

    return redact(bytes, most, &entry->secrets, &entry->arena);
}

static void
add_word(struct audit_entry *entry, struct words *words, const char *text, size_t most)
{
    size_t room = most - MIN(most, words->size);

    words->size += strlen(text) + ITEM_COST;
    words->truncated = words->truncated || room == 0 || strlen(text) > room;
    if (room > 0)
        strings_add(&words->list, &entry->arena, keep(entry, text, room));
}

struct audit_entry *
audit_begin(const char *action, const char *caller, const struct sandbox *sandbox)
{
    if (!chain_is_kept())
        return NULL;

    struct audit_entry *entry = xmalloc(sizeof(*entry));
    *entry = (struct audit_entry){
        .record = AUDIT_RECORD__INIT,
        .began_ms = clock_steady_ms(),
    };
    entry->record.time = timestamp_from_ms(&entry->arena, clock_wall_ms());
    entry->record.action = action;
    entry->record.caller = text_escaped(&entry->arena, caller);
    if (sandbox != NULL)
        audit_set_sandbox(entry, sandbox->workspace, sandbox->name, sandbox->id);
    return entry;
}

void
audit_set_sandbox(struct audit_entry *entry, const char *workspace, const char *name,
                  const char *id)
{
    if (entry == NULL)
        return;

    if (!text_empty(entry->record.sandbox_id) && !text_equal(entry->record.sandbox_id, id))
        audit_add_argument(entry, arena_printf(&entry->arena, "source=%s", entry->record.sandbox));

    entry->record.workspace = keep(entry, workspace, MAX_NAME);
    entry->record.sandbox = keep(entry, name, MAX_NAME);
    entry->record.sandbox_id = arena_strdup(&entry->arena, id);
}

void
audit_add_argument(struct audit_entry *entry, const char *text)
{
    if (entry != NULL)
        add_word(entry, &entry->arguments, text, MAX_ARGUMENTS);
}

bool
audit_has_room(const struct audit_entry *entry)
{
    return entry != NULL && !entry->arguments.truncated;
}

static void
set_arguments(struct audit_entry *entry, const char *const *arguments, size_t count)
{
    entry->arguments = (struct words){ 0 };
    for (size_t i = 0; i < count && audit_has_room(entry); i++)
        audit_add_argument(entry, arguments[i]);
}

static void
add_secret(struct audit_entry *entry, const char *value)
{
    if (strlen(value) < REDACT_MIN_SECRET)
        return;

    entry->arena.secret = true;
    strings_add(&entry->secrets, &entry->arena, arena_strdup(&entry->arena, value));
}

static void
add_values(struct audit_entry *entry, const char *const *variables, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(variables[i], '=');

        if (equals != NULL)
            add_secret(entry, equals + 1);
    }
}

/* No sandbox has these, but a caller who knows one may put it in a command. */
static void
add_credentials(struct audit_entry *entry, const struct sandbox *sandbox, struct arena *scratch)
{
    struct strings names = grant_attached(sandbox);
    struct error ignored;

    for (size_t i = 0; i < names.count; i++) {
        const struct provider *sealed = provider_find(sandbox->workspace, names.items[i]);
        const Provider *provider = sealed ? provider_unseal(sealed, scratch, &ignored) : NULL;

        for (size_t j = 0; provider != NULL && j < provider->n_credentials; j++)
            add_secret(entry, provider->credentials[j]->value);
    }
}

void
audit_set_command(struct audit_entry *entry, const struct sandbox *sandbox, const Link__Exec *exec)
{
    cleanup_arena struct arena scratch = { 0 };
    struct words names = { 0 };

    if (entry == NULL)
        return;

    AuditedCommand *command = wire_new(&entry->arena, &audited_command__descriptor);
    for (size_t i = 0; i < exec->n_environment; i++) {
        const char *variable = exec->environment[i];

        add_word(entry, &names, arena_copy(&scratch, variable, strcspn(variable, "=")),
                 MAX_VARIABLES);
    }
    command->variables = names.list.items;
    command->n_variables = names.list.count;
    entry->record.command = command;

    struct strings environment = spec_environment(sandbox->record->spec, &scratch);
    add_values(entry, environment.items, environment.count);
    add_values(entry, exec->environment, exec->n_environment);
    add_credentials(entry, sandbox, &scratch);

    command->workdir = keep(entry, exec->workdir, MAX_NAME);
    set_arguments(entry, exec->command, exec->n_command);

    /* What is typed at a terminal may be a password. */
    entry->reads_script =
        exec->terminal == NULL && redact_stdin_is_script(exec->command, exec->n_command);
}

void
audit_count_input(struct audit_entry *entry, struct slice bytes)
{
    if (entry == NULL)
        return;

    size_t kept = MIN(bytes.size, sizeof(entry->script) - entry->script_size);
    entry->record.command->bytes_in += bytes.size;
    if (!entry->reads_script || kept == 0)
        return;

    memcpy(entry->script + entry->script_size, bytes.data, kept);
    entry->script_size += kept;

    /* A streamed script runs as it comes. Whole lines, so that no part of a secret is saved. */
    if (entry->handle != 0 &&
        (bytes.data[kept - 1] == '\n' || entry->script_size == sizeof(entry->script)))
        audit_save(entry);
}

void
audit_count_unseen_input(struct audit_entry *entry, uint64_t size)
{
    if (entry != NULL)
        entry->record.command->bytes_in += size;
}

void
audit_count_output(struct audit_entry *entry, uint64_t size)
{
    if (entry != NULL)
        entry->record.command->bytes_out += size;
}

void
audit_set_exit(struct audit_entry *entry, uint32_t code, bool timed_out, bool truncated)
{
    if (entry == NULL)
        return;

    AuditedCommand *command = entry->record.command;
    command->optional_exit_code_case = AUDITED_COMMAND__OPTIONAL_EXIT_CODE_EXIT_CODE;
    command->exit_code = (int32_t)code;
    command->timed_out = timed_out;
    command->truncated = truncated;
}

static void
set_approval(struct audit_entry *entry, const char *id, const char *decision, const char *reason)
{
    AuditedApproval *approval = wire_new(&entry->arena, &audited_approval__descriptor);

    approval->id = arena_strdup(&entry->arena, id);
    approval->decision = decision;
    approval->reason = keep(entry, reason, MAX_SCRIPT);
    entry->record.approval = approval;
}

void
audit_set_pending(struct audit_entry *entry, const char *id)
{
    if (entry != NULL)
        set_approval(entry, id, "pending", "");
}

void
audit_set_pattern(struct audit_entry *entry, const char *pattern)
{
    if (entry != NULL)
        set_approval(entry, "", "automatic", pattern);
}

void
audit_set_decision(struct audit_entry *entry, const Approval *decision)
{
    static const char *const names[] = {
        [APPROVAL_STATE__APPROVAL_STATE_PENDING] = "pending",
        [APPROVAL_STATE__APPROVAL_STATE_APPROVED] = "approved",
        [APPROVAL_STATE__APPROVAL_STATE_EDITED] = "edited",
        [APPROVAL_STATE__APPROVAL_STATE_REJECTED] = "rejected",
        [APPROVAL_STATE__APPROVAL_STATE_EXPIRED] = "expired",
    };

    if (entry == NULL)
        return;

    set_approval(entry, decision->id, names[decision->state], decision->reason);
    AuditedApproval *approval = entry->record.approval;
    approval->decider = arena_strdup(&entry->arena, decision->decider);

    if (decision->state == APPROVAL_STATE__APPROVAL_STATE_EDITED) {
        approval->original_arguments = entry->arguments.list.items;
        approval->n_original_arguments = entry->arguments.list.count;
        set_arguments(entry, decision->edited_command, decision->n_edited_command);
    }
}

static const AuditRecord *
complete(struct audit_entry *entry, enum error_code status)
{
    AuditRecord *record = &entry->record;

    record->status = status == ERROR_NONE ? "OK" : error_code_name(status);
    record->arguments = entry->arguments.list.items;
    record->n_arguments = entry->arguments.list.count;
    record->arguments_truncated = entry->arguments.truncated;
    if (entry->script_size > 0)
        record->command->script = redact((struct slice){ entry->script, entry->script_size },
                                         MAX_SCRIPT, &entry->secrets, &entry->arena);
    return record;
}

void
audit_save(struct audit_entry *entry)
{
    if (entry != NULL)
        chain_note(complete(entry, ERROR_UNKNOWN), false, &entry->handle);
}

void
audit_end(struct audit_entry *entry, const struct error *error)
{
    if (entry == NULL)
        return;

    entry->record.duration_ms = (uint64_t)(clock_steady_ms() - entry->began_ms);
    chain_note(complete(entry, error == NULL ? ERROR_NONE : error->code), true, &entry->handle);
    arena_free(&entry->arena);
    free(entry);
}

void
audit_note(const char *action, const struct sandbox *sandbox, const char *argument)
{
    struct audit_entry *entry = audit_begin(action, "", sandbox);

    if (argument != NULL)
        audit_add_argument(entry, argument);
    audit_end(entry, NULL);
}

void
audit_main_started(struct sandbox *sandbox, const Link__Exec *exec, const Approval *decision,
                   const char *pattern)
{
    struct audit_entry *entry = audit_begin("StartMainProcess", sandbox->owner, sandbox);

    sandbox->record->main_started_ms = clock_wall_ms();
    audit_set_command(entry, sandbox, exec);
    if (decision != NULL)
        audit_set_decision(entry, decision);
    if (pattern != NULL)
        audit_set_pattern(entry, pattern);
    audit_end(entry, NULL);
}

void
audit_main_exited(const struct sandbox *sandbox, uint32_t code)
{
    struct audit_entry *entry = audit_begin("EndMainProcess", sandbox->owner, sandbox);
    int64_t started_ms = sandbox->record->main_started_ms;
    Link__Exec exec = LINK__EXEC__INIT;

    if (entry != NULL && started_ms != 0) {
        entry->record.time = timestamp_from_ms(&entry->arena, started_ms);
        entry->began_ms -= MAX(0, clock_wall_ms() - started_ms);
    }

    /* An approver may have edited it, which only the record of its start knows. */
    if (!terms_of(sandbox->record)->require_approval) {
        exec.command = sandbox->record->spec->command;
        exec.n_command = sandbox->record->spec->n_command;
    }
    audit_set_command(entry, sandbox, &exec);
    audit_set_exit(entry, code, false, false);
    audit_end(entry, NULL);
}
