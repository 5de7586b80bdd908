#include <inttypes.h>

#include "base/clock.h"
#include "proto/dialect_rules.h"
#include "proto/messages.h"
#include "proto/time.h"

enum {
    SANDBOX_METADATA = 1,
    METADATA_NAME = 2,
    STATUS_SANDBOX_NAME = 1
};

/* Of a packed Timestamp or Duration. */
static int64_t
read_ms(struct edit *edit, struct slice packed)
{
    Timestamp time = TIMESTAMP__INIT;

    time.seconds = (int64_t)rewrite_find(edit->rewrite, packed, TIME_SECONDS).integer;
    time.nanos = (int32_t)rewrite_find(edit->rewrite, packed, TIME_NANOS).integer;
    return timestamp_to_ms(&time);
}

static enum verdict
add_ms(struct edit *edit)
{
    record_write_integer(edit->output, edit->to, read_ms(edit, edit->record.bytes));
    return VERDICT_KEEP;
}

static enum verdict
add_seconds(struct edit *edit)
{
    record_write_integer(edit->output, edit->to, read_ms(edit, edit->record.bytes) / 1000);
    return VERDICT_KEEP;
}

static enum verdict
add_time_text(struct edit *edit)
{
    char text[CLOCK_TEXT_SIZE];

    clock_format(read_ms(edit, edit->record.bytes), text);
    record_write_text(edit->output, edit->to, text);
    return VERDICT_KEEP;
}

static enum verdict
add_duration_text(struct edit *edit)
{
    int64_t ms = read_ms(edit, edit->record.bytes);

    record_write_text(edit->output, edit->to,
                      arena_printf(edit->rewrite->arena, "%" PRId64 "ms", ms));
    return VERDICT_KEEP;
}

static enum verdict
add_expiry_ms(struct edit *edit)
{
    struct slice key = rewrite_find(edit->rewrite, edit->record.bytes, ENTRY_KEY).bytes;
    struct slice time = rewrite_find(edit->rewrite, edit->record.bytes, ENTRY_VALUE).bytes;
    struct buffer entry = { 0 };

    record_write_bytes(&entry, ENTRY_KEY, key);
    record_write_integer(&entry, ENTRY_VALUE, read_ms(edit, time));
    record_write_message(edit->output, edit->to, &entry);
    return VERDICT_KEEP;
}

static enum verdict
add_deleted(struct edit *edit)
{
    uint64_t outcome = edit->record.integer;

    if (outcome == DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED ||
        outcome == DELETION_OUTCOME__DELETION_OUTCOME_ACCEPTED)
        record_write_integer(edit->output, edit->to, true);
    return VERDICT_KEEP;
}

static uint64_t
older_phase(uint64_t phase, enum dialect dialect)
{
    bool early = dialect == DIALECT_0_0_EARLY;

    switch (phase) {
    case SANDBOX_PHASE__SANDBOX_PHASE_STARTING:
        return early ? SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING : phase;
    case SANDBOX_PHASE__SANDBOX_PHASE_STOPPING:
    case SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDING:
        return early ? SANDBOX_PHASE__SANDBOX_PHASE_UNKNOWN : SANDBOX_PHASE__SANDBOX_PHASE_STOPPING;
    case SANDBOX_PHASE__SANDBOX_PHASE_STOPPED:
    case SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED:
    case SANDBOX_PHASE__SANDBOX_PHASE_COMPLETED:
        return early ? SANDBOX_PHASE__SANDBOX_PHASE_UNKNOWN : SANDBOX_PHASE__SANDBOX_PHASE_STOPPED;
    default:
        return phase;
    }
}

static enum verdict
to_older_phase(struct edit *edit)
{
    uint64_t phase = older_phase(edit->record.integer, edit->rewrite->dialect);

    if (!dialect_is_older(edit->rewrite->dialect) || phase == edit->record.integer)
        return VERDICT_KEEP;

    record_write_integer(edit->output, edit->to, phase);
    return VERDICT_DROP;
}

/* Replacing the status takes it out of the rewrite's way, so its own rules are applied here. */
static enum verdict
add_name_to_status(struct edit *edit)
{
    struct rewrite *rewrite = edit->rewrite;
    struct slice status = edit->record.bytes;
    struct buffer named = { 0 };

    if (!dialect_is_older(rewrite->dialect))
        return VERDICT_KEEP;
    if (rewrite_message(rewrite, &sandbox_status__descriptor, &status) < 0)
        return VERDICT_FAIL;

    struct slice metadata = rewrite_find(rewrite, edit->message, SANDBOX_METADATA).bytes;
    record_write_bytes(&named, STATUS_SANDBOX_NAME,
                       rewrite_find(rewrite, metadata, METADATA_NAME).bytes);
    buffer_append(&named, status.data, status.size);
    record_write_message(edit->output, edit->to, &named);
    return VERDICT_DROP;
}

const struct rule reply_rules[] = {
    { &sandbox__descriptor, 3, 3, add_name_to_status },
    { &sandbox_status__descriptor, 6, 6, to_older_phase },
    { &network_endpoint__descriptor, 4, 4, enum_to_word },
    { &network_endpoint__descriptor, 5, 5, enum_to_word },
    { &network_endpoint__descriptor, 6, 6, enum_to_word },

    { &object_meta__descriptor, 103, 3, add_ms },
    { &object_meta__descriptor, 108, 8, add_ms },
    { &sandbox_condition__descriptor, 105, 5, add_time_text },
    { &sandbox_log_line__descriptor, 102, 2, add_ms },
    { &platform_event__descriptor, 101, 1, add_ms },
    { &sandbox_policy_revision__descriptor, 105, 5, add_ms },
    { &sandbox_policy_revision__descriptor, 106, 6, add_ms },
    { &policy_chunk__descriptor, 109, 9, add_ms },
    { &policy_chunk__descriptor, 110, 10, add_ms },
    { &policy_chunk__descriptor, 114, 14, add_ms },
    { &policy_chunk__descriptor, 115, 15, add_ms },
    { &get_draft_policy_response__descriptor, 104, 4, add_ms },
    { &draft_history_entry__descriptor, 101, 1, add_ms },
    { &supervisor_middleware_service__descriptor, 104, 4, add_duration_text },
    { &provider__descriptor, 105, 5, add_expiry_ms },
    { &provider_credential_refresh__descriptor, 104, 4, add_seconds },
    { &provider_credential_refresh__descriptor, 105, 5, add_seconds },
    { &provider_credential_refresh_status__descriptor, 106, 6, add_ms },
    { &provider_credential_refresh_status__descriptor, 107, 7, add_ms },
    { &provider_credential_refresh_status__descriptor, 108, 8, add_ms },
    { &create_ssh_session_response__descriptor, 108, 8, add_ms },

    { &delete_sandbox_response__descriptor, 2, 1, add_deleted },
    { &delete_provider_response__descriptor, 2, 1, add_deleted },
    { &delete_provider_profile_response__descriptor, 2, 1, add_deleted },
    { &delete_provider_refresh_response__descriptor, 2, 1, add_deleted },
    { &delete_service_response__descriptor, 2, 1, add_deleted },
    { &delete_workspace_response__descriptor, 2, 1, add_deleted },
    { &remove_workspace_member_response__descriptor, 2, 1, add_deleted },
    { &revoke_ssh_session_response__descriptor, 2, 1, add_deleted },
    { 0 },
};
