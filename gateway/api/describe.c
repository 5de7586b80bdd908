#include "gateway/api/describe.h"

#include "base/text.h"
#include "gateway/lifecycle/restart.h"
#include "gateway/policy/ledger.h"
#include "gateway/sandbox/terms.h"
#include "proto/annotations.h"
#include "proto/map.h"
#include "proto/time.h"

static void
add_condition(SandboxStatus *status, const struct sandbox *sandbox, struct arena *arena,
              const char *type, bool holds, const char *reason, const char *message)
{
    SandboxCondition *condition = wire_new(arena, &sandbox_condition__descriptor);

    condition->type = type;
    condition->status = holds ? "True" : "False";
    condition->reason = reason;
    condition->message = text_escaped(arena, message);
    condition->transition_time = timestamp_from_ms(arena, sandbox->phase_since_ms);
    status->conditions[status->n_conditions++] = condition;
}

static void
describe_main_process(SandboxStatus *status, const SandboxRecord *record, struct arena *arena)
{
    if (record->main_started_ms != 0)
        status->main_process_started_time = timestamp_from_ms(arena, record->main_started_ms);
    if (record->main_exited) {
        status->optional_exit_code_case = SANDBOX_STATUS__OPTIONAL_EXIT_CODE_EXIT_CODE;
        status->exit_code = (int32_t)record->main_exit_code;
    }

    status->restart_count = record->restart_count;
    if (restart_is_planned(record) && record->intent == INTENT__STOP)
        status->next_restart_time = timestamp_from_ms(arena, record->restart_due_ms);
}

static SandboxStatus *
describe_status(const struct sandbox *sandbox, struct arena *arena)
{
    SandboxStatus *status = wire_new(arena, &sandbox_status__descriptor);
    bool ready = sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_READY;
    bool failed = sandbox->failure.code != ERROR_NONE;

    status->phase = sandbox->phase;
    status->current_policy_version = ledger_active_version(sandbox);
    describe_main_process(status, sandbox->record, arena);

    status->conditions = arena_alloc(arena, 3, sizeof(SandboxCondition *));
    add_condition(status, sandbox, arena, "Ready", ready, sandbox->reason,
                  failed ? sandbox->failure.message : "");
    if (ready)
        add_condition(status, sandbox, arena, "Confined", true, "PolicyApplied",
                      sandbox->confinement);
    if (ready && sandbox->is_asleep)
        add_condition(status, sandbox, arena, "Asleep", true, "Idle", "the next use wakes it");
    return status;
}

Sandbox *
sandbox_describe(const struct sandbox *sandbox, struct arena *arena)
{
    Sandbox *description = wire_new(arena, &sandbox__descriptor);
    const SandboxRecord *record = sandbox->record;
    const LedgerRecord *ledger = ledger_stored(sandbox);

    description->metadata = arena_copy(arena, record->metadata, sizeof(*record->metadata));
    for (size_t i = 0; i < ledger->n_annotations; i++)
        MAP_PUT(arena, description->metadata, annotations, ledger->annotations[i]->key,
                ledger->annotations[i]->value);
    MAP_PUT(arena, description->metadata, annotations, ANNOTATION_DRIVER, record->driver);
    terms_describe(record, description->metadata, arena);

    /* Attaching to no main process gives a shell, and NVIDIA's CLI asks for a terminal by this. */
    description->spec = arena_copy(arena, record->spec, sizeof(*record->spec));
    description->spec->tty = record->spec->tty || record->spec->n_command == 0;

    description->created_from_workload_template = record->provenance;
    description->status = describe_status(sandbox, arena);
    return description;
}
