#include <inttypes.h>
#include <stdio.h>

#include "proto/dialect_rules.h"
#include "proto/messages.h"

enum {
    SELECTOR_WORKSPACE = 1,
    SELECTOR_ALL = 2
};
enum {
    OLD_HOST = 1,
    OLD_PORT = 2,
    TARGET_HOST = 2,
    TARGET_PORTS = 3
};
enum {
    CLEAR_EXPIRATION_KEYS = 103
};

/* Ends a rule that has met, and replaced, a form which only the 0.0 releases send. */
static enum verdict
replaced_old_form(struct edit *edit)
{
    edit->rewrite->dialect = DIALECT_0_0;
    return VERDICT_DROP;
}

/* A client that sends back what it got has both forms of a time. The newer one counts. */
static bool
has_newer_form(struct edit *edit)
{
    return rewrite_find(edit->rewrite, edit->message, edit->to).number != 0;
}

/* A selector is empty or starts with one of its two tags, and those are control characters. */
static enum verdict
name_to_selector(struct edit *edit)
{
    struct slice name = edit->record.bytes;
    struct buffer selector = { 0 };

    if (!record_is_bytes(&edit->record) || name.size == 0 || name.data[0] == 0x0a ||
        name.data[0] == 0x12)
        return VERDICT_KEEP;

    record_write_bytes(&selector, SELECTOR_WORKSPACE, name);
    record_write_message(edit->output, edit->to, &selector);
    return replaced_old_form(edit);
}

static enum verdict
flag_to_selector(struct edit *edit)
{
    struct buffer selector = { 0 };

    if (!record_is_integer(&edit->record))
        return VERDICT_KEEP;

    if (edit->record.integer != 0) {
        record_write_text(&selector, SELECTOR_ALL, "");
        record_write_message(edit->output, edit->to, &selector);
    }
    return replaced_old_form(edit);
}

/* The largest limits would read as negative sizes. A size that is negative takes all 64 bits. */
static enum verdict
limit_to_size(struct edit *edit)
{
    if (edit->record.integer <= INT32_MAX || edit->record.integer > UINT32_MAX)
        return VERDICT_KEEP;

    record_write_integer(edit->output, edit->to, INT32_MAX);
    return replaced_old_form(edit);
}

static enum verdict
offset_to_token(struct edit *edit)
{
    char token[sizeof("@4294967295")];

    if (!record_is_integer(&edit->record)) {
        edit->rewrite->dialect = DIALECT_0_1;
        return VERDICT_KEEP;
    }

    snprintf(token, sizeof(token), "@%" PRIu32, (uint32_t)edit->record.integer);
    record_write_text(edit->output, edit->to, token);
    return replaced_old_form(edit);
}

static void
write_timestamp(struct buffer *output, uint32_t number, int64_t ms)
{
    struct buffer time = { 0 };
    int64_t borrow = ms % 1000 < 0;

    record_write_integer(&time, TIME_SECONDS, ms / 1000 - borrow);
    record_write_integer(&time, TIME_NANOS, (ms % 1000 + borrow * 1000) * 1000000);
    record_write_message(output, number, &time);
}

static enum verdict
ms_to_timestamp(struct edit *edit)
{
    if (!record_is_integer(&edit->record))
        return VERDICT_KEEP;

    if (edit->record.integer != 0 && !has_newer_form(edit))
        write_timestamp(edit->output, edit->to, (int64_t)edit->record.integer);
    return VERDICT_DROP;
}

static enum verdict
seconds_to_duration(struct edit *edit)
{
    struct buffer time = { 0 };

    if (!record_is_integer(&edit->record))
        return VERDICT_KEEP;

    if (edit->record.integer != 0 && !has_newer_form(edit)) {
        record_write_integer(&time, TIME_SECONDS, (uint32_t)edit->record.integer);
        record_write_message(edit->output, edit->to, &time);
    }
    return VERDICT_DROP;
}

/* An entry in a map of milliseconds, where 0 is no expiry. */
static enum verdict
expiry_to_timestamp(struct edit *edit)
{
    struct buffer entry = { 0 };

    if (!record_is_bytes(&edit->record))
        return VERDICT_KEEP;

    struct slice key = rewrite_find(edit->rewrite, edit->record.bytes, ENTRY_KEY).bytes;
    uint64_t ms = rewrite_find(edit->rewrite, edit->record.bytes, ENTRY_VALUE).integer;
    if (ms != 0 && !has_newer_form(edit)) {
        record_write_bytes(&entry, ENTRY_KEY, key);
        write_timestamp(&entry, ENTRY_VALUE, (int64_t)ms);
        record_write_message(edit->output, edit->to, &entry);
    }
    return VERDICT_DROP;
}

/* In an update, 0 removes the expiry that is there. */
static enum verdict
expiry_to_update(struct edit *edit)
{
    struct slice entry = edit->record.bytes;

    if (!record_is_bytes(&edit->record) ||
        rewrite_find(edit->rewrite, entry, ENTRY_VALUE).integer != 0)
        return expiry_to_timestamp(edit);

    record_write_bytes(edit->output, CLEAR_EXPIRATION_KEYS,
                       rewrite_find(edit->rewrite, entry, ENTRY_KEY).bytes);
    return VERDICT_DROP;
}

static enum verdict
host_to_target(struct edit *edit)
{
    struct buffer target = { 0 };

    if (!record_is_bytes(&edit->record))
        return VERDICT_KEEP;

    uint64_t port = rewrite_find(edit->rewrite, edit->message, OLD_PORT).integer;
    record_write_bytes(&target, TARGET_HOST, edit->record.bytes);
    if (port != 0)
        record_write_integer(&target, TARGET_PORTS, port);
    record_write_message(edit->output, edit->to, &target);
    return replaced_old_form(edit);
}

const struct rule request_rules[] = {
    { &create_sandbox_request__descriptor, 5, 7, name_to_selector },
    { &get_sandbox_request__descriptor, 2, 2, name_to_selector },
    { &list_sandboxes_request__descriptor, 1, 1, limit_to_size },
    { &list_sandboxes_request__descriptor, 2, 2, offset_to_token },
    { &list_sandboxes_request__descriptor, 4, 4, name_to_selector },
    { &list_sandboxes_request__descriptor, 5, 4, flag_to_selector },
    { &delete_sandbox_request__descriptor, 2, 2, name_to_selector },
    { &stop_sandbox_request__descriptor, 2, 2, name_to_selector },
    { &start_sandbox_request__descriptor, 2, 2, name_to_selector },
    { &watch_sandbox_request__descriptor, 8, 108, ms_to_timestamp },
    { &get_sandbox_logs_request__descriptor, 3, 103, ms_to_timestamp },
    { &get_sandbox_logs_request__descriptor, 6, 6, name_to_selector },
    { &exec_sandbox_request__descriptor, 5, 105, seconds_to_duration },

    { &expose_service_request__descriptor, 5, 5, name_to_selector },
    { &get_service_request__descriptor, 3, 3, name_to_selector },
    { &list_services_request__descriptor, 2, 2, limit_to_size },
    { &list_services_request__descriptor, 3, 3, offset_to_token },
    { &list_services_request__descriptor, 4, 4, name_to_selector },
    { &list_services_request__descriptor, 5, 4, flag_to_selector },
    { &delete_service_request__descriptor, 3, 3, name_to_selector },

    { &update_config_request__descriptor, 10, 10, name_to_selector },
    { &get_sandbox_policy_status_request__descriptor, 4, 4, name_to_selector },
    { &list_sandbox_policies_request__descriptor, 2, 2, limit_to_size },
    { &list_sandbox_policies_request__descriptor, 3, 3, offset_to_token },
    { &list_sandbox_policies_request__descriptor, 5, 5, name_to_selector },
    { &get_draft_policy_request__descriptor, 3, 3, name_to_selector },
    { &get_draft_history_request__descriptor, 2, 2, name_to_selector },
    { &approve_draft_chunk_request__descriptor, 3, 3, name_to_selector },
    { &approve_all_draft_chunks_request__descriptor, 3, 4, name_to_selector },
    { &reject_draft_chunk_request__descriptor, 4, 4, name_to_selector },
    { &edit_draft_chunk_request__descriptor, 4, 4, name_to_selector },
    { &undo_draft_chunk_request__descriptor, 3, 3, name_to_selector },
    { &clear_draft_chunks_request__descriptor, 2, 2, name_to_selector },
    { &network_endpoint__descriptor, 4, 4, word_to_enum },
    { &network_endpoint__descriptor, 5, 5, word_to_enum },
    { &network_endpoint__descriptor, 6, 6, word_to_enum },
    { &network_binary__descriptor, 2, 0, replaced_old_form }, /* `harness`, which had no effect */
    { &add_allow_rules__descriptor, OLD_HOST, 4, host_to_target },
    { &add_allow_rules__descriptor, OLD_PORT, 0, replaced_old_form },
    { &add_deny_rules__descriptor, OLD_HOST, 4, host_to_target },
    { &add_deny_rules__descriptor, OLD_PORT, 0, replaced_old_form },

    { &object_meta__descriptor, 3, 103, ms_to_timestamp },
    { &object_meta__descriptor, 8, 108, ms_to_timestamp },
    { &provider__descriptor, 5, 105, expiry_to_timestamp },
    { &create_provider_request__descriptor, 2, 2, name_to_selector },
    { &get_provider_request__descriptor, 2, 2, name_to_selector },
    { &list_providers_request__descriptor, 1, 1, limit_to_size },
    { &list_providers_request__descriptor, 2, 2, offset_to_token },
    { &list_providers_request__descriptor, 3, 3, name_to_selector },
    { &list_providers_request__descriptor, 4, 3, flag_to_selector },
    { &update_provider_request__descriptor, 2, 102, expiry_to_update },
    { &update_provider_request__descriptor, 3, 3, name_to_selector },
    { &delete_provider_request__descriptor, 2, 3, name_to_selector },
    { &list_sandbox_providers_request__descriptor, 2, 2, name_to_selector },
    { &attach_sandbox_provider_request__descriptor, 4, 4, name_to_selector },
    { &detach_sandbox_provider_request__descriptor, 4, 4, name_to_selector },

    { &list_provider_profiles_request__descriptor, 1, 1, limit_to_size },
    { &list_provider_profiles_request__descriptor, 2, 2, offset_to_token },
    { &list_provider_profiles_request__descriptor, 3, 3, name_to_selector },
    { &get_provider_profile_request__descriptor, 2, 2, name_to_selector },
    { &import_provider_profiles_request__descriptor, 2, 2, name_to_selector },
    { &lint_provider_profiles_request__descriptor, 2, 2, name_to_selector },
    { &update_provider_profiles_request__descriptor, 4, 4, name_to_selector },
    { &delete_provider_profile_request__descriptor, 2, 2, name_to_selector },
    { &configure_provider_refresh_request__descriptor, 6, 106, ms_to_timestamp },
    { &configure_provider_refresh_request__descriptor, 7, 7, name_to_selector },
    { &get_provider_refresh_status_request__descriptor, 3, 3, name_to_selector },
    { &rotate_provider_credential_request__descriptor, 3, 3, name_to_selector },
    { &delete_provider_refresh_request__descriptor, 3, 4, name_to_selector },
    { &provider_credential_refresh__descriptor, 4, 104, seconds_to_duration },
    { &provider_credential_refresh__descriptor, 5, 105, seconds_to_duration },
    { &provider_credential_token_grant__descriptor, 4, 104, seconds_to_duration },

    { &list_workspaces_request__descriptor, 1, 1, limit_to_size },
    { &list_workspaces_request__descriptor, 2, 2, offset_to_token },
    { &add_workspace_member_request__descriptor, 1, 1, name_to_selector },
    { &remove_workspace_member_request__descriptor, 1, 1, name_to_selector },
    { &list_workspace_members_request__descriptor, 1, 1, name_to_selector },
    { &list_workspace_members_request__descriptor, 2, 2, limit_to_size },
    { &list_workspace_members_request__descriptor, 3, 3, offset_to_token },
    { 0 },
};
