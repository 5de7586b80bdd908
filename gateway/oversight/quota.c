#include "gateway/oversight/quota.h"

#include "base/text.h"

#define MAX_COMMAND_SIZE MIB

static bool
shares_sandbox(const HeldCommand *one, const HeldCommand *other)
{
    return text_equal(one->sandbox_id, other->sandbox_id);
}

static bool
shares_caller(const HeldCommand *one, const HeldCommand *other)
{
    return text_equal(one->caller, other->caller);
}

static const struct quota {
    const char *whose;
    bool (*counts)(const HeldCommand *, const HeldCommand *); /* NULL for all */
    size_t requests;
    size_t bytes;
} quotas[] = {
    { "the sandbox", shares_sandbox, 64, 16 * MIB },
    { "this client", shares_caller, 256, 32 * MIB },
    { "the gateway", NULL, 1024, 128 * MIB },
};

static size_t
size_of(const HeldCommand *held)
{
    return protobuf_c_message_get_packed_size(&held->base);
}

static bool
has_room(const struct quota *quota, const HeldCommand *held, struct records records)
{
    size_t requests = 1, bytes = size_of(held);

    for (size_t i = 0; i < records.count; i++) {
        const ApprovalRecord *record = records.items[i];
        const HeldCommand *other = record->approval->held;

        if (!record->collected && (quota->counts == NULL || quota->counts(held, other))) {
            requests++;
            bytes += size_of(other);
        }
    }
    return requests <= quota->requests && bytes <= quota->bytes;
}

int
quota_check(const HeldCommand *held, struct records records, struct error *error)
{
    if (size_of(held) > MAX_COMMAND_SIZE)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "a command that needs approval may have at most %zu MiB of arguments, "
                         "variables and input; upload large data as a file",
                         MAX_COMMAND_SIZE / MIB);

    for (const struct quota *quota = quotas; quota < quotas + COUNT(quotas); quota++) {
        if (!has_room(quota, held, records))
            return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                             "%s has its limit of %zu requests for approval, or of %zu MiB",
                             quota->whose, quota->requests, quota->bytes / MIB);
    }
    return 0;
}
