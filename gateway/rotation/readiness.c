#include "gateway/rotation/readiness.h"

#include <inttypes.h>
#include <openssl/sha.h>

#include "base/clock.h"
#include "base/text.h"
#include "gateway/policy/effective.h"
#include "gateway/provider/binding.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/grant.h"
#include "policy/policy.h"
#include "proto/time.h"

#define STATE(name) PROVIDER_READINESS_STATE__PROVIDER_READINESS_STATE_##name
#define REASON(name) PROVIDER_READINESS_REASON__PROVIDER_READINESS_REASON_##name
#define OPERATION(name) CONFIG_UPDATE_OPERATION_STATE__CONFIG_UPDATE_OPERATION_STATE_##name
#define OUTCOME(name) CONFIG_APPLY_OUTCOME__CONFIG_APPLY_OUTCOME_##name

static const struct provider *
find_attached(const struct sandbox *sandbox, const char *name)
{
    struct strings names = grant_attached(sandbox);

    return strings_contain(&names, name) ? provider_find(sandbox->workspace, name) : NULL;
}

/* In the shape of a UUID. */
static const char *
digest_of(const char *text, struct arena *arena)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char digits[2 * SHA256_DIGEST_LENGTH + 1];

    SHA256((const uint8_t *)text, strlen(text), digest);
    text_hex(digits, digest, sizeof(digest));
    return arena_printf(arena, "%.8s-%.4s-%.4s-%.4s-%.12s", digits, digits + 8, digits + 12,
                        digits + 16, digits + 20);
}

ProviderMutationReceipt *
readiness_receipt(const struct sandbox *sandbox, const char *name, ProviderMutationKind kind,
                  struct arena *arena)
{
    const struct provider *provider = find_attached(sandbox, name);
    ProviderMutationReceipt receipt = PROVIDER_MUTATION_RECEIPT__INIT;
    ProviderDesiredIdentity desired = PROVIDER_DESIRED_IDENTITY__INIT;

    desired.sandbox_id = sandbox->id;
    desired.sandbox = sandbox->name;
    if (provider != NULL) {
        desired.provider_id = provider->description->metadata->id;
        desired.provider_resource_version = provider->description->metadata->resource_version;
    }

    const char *state = arena_printf(arena, "%s %s %" PRIu64, name, desired.provider_id,
                                     desired.provider_resource_version);
    receipt.mutation_id = digest_of(state, arena);
    receipt.receipt_id = digest_of(arena_printf(arena, "%s %s", sandbox->id, state), arena);
    receipt.provider = name;
    receipt.workspace = sandbox->workspace;
    receipt.kind = kind;
    receipt.desired = &desired;
    receipt.persisted_time = timestamp_from_ms(arena, clock_wall_ms());
    return wire_copy(&receipt, arena);
}

/* Why the sandbox cannot use the provider's secrets, if it cannot. */
static ProviderReadinessReason
obstacle(const struct sandbox *sandbox, const struct provider *sealed, struct arena *arena)
{
    struct endpoints endpoints;
    struct error error;
    const Provider *provider = provider_unseal(sealed, arena, &error);

    if (provider == NULL || binding_endpoints(provider, effective_policy(sandbox, arena), arena,
                                              &endpoints, &error) < 0)
        return REASON(CREDENTIAL_INSTALL_FAILED);

    for (size_t i = 0; i < sealed->record.n_refreshes; i++) {
        if (MAP_GET(provider, credentials, sealed->record.refreshes[i]->key) == NULL)
            return REASON(WAITING_FOR_CREDENTIALS);
    }
    for (size_t i = 0; i < provider->n_credentials; i++) {
        int64_t expires_ms = draft_expiry_ms(provider, provider->credentials[i]->key);

        if (expires_ms != 0 && expires_ms <= clock_wall_ms())
            return REASON(CREDENTIAL_EXPIRED);
    }
    if (provider->n_credentials > 0 && endpoints.count == 0)
        return REASON(CREDENTIALS_WITHHELD);
    return REASON(UNSPECIFIED);
}

static ProviderReadinessState
state_for(ProviderReadinessReason reason)
{
    switch (reason) {
    case REASON(UNSPECIFIED):
        return STATE(READY);
    case REASON(WAITING_FOR_SUPERVISOR):
    case REASON(WAITING_FOR_CREDENTIALS):
        return STATE(PENDING);
    case REASON(CREDENTIAL_INSTALL_FAILED):
        return STATE(FAILED);
    default:
        return STATE(WITHHELD);
    }
}

/* What a running sandbox has now, whichever receipt was asked about. */
static ProviderReadinessObservation *
observe(const struct sandbox *sandbox, const struct provider *provider, struct arena *arena)
{
    ProviderReadinessObservation *observed =
        wire_new(arena, &provider_readiness_observation__descriptor);
    const SandboxPolicy *policy = effective_policy(sandbox, arena);
    char hash[POLICY_HASH_SIZE] = "";

    if (policy != NULL)
        policy_hash(policy, hash);
    observed->policy_hash = arena_strdup(arena, hash);
    observed->policy_active = policy != NULL;
    observed->config_revision = effective_config_revision(sandbox);

    if (provider != NULL) {
        observed->reason = obstacle(sandbox, provider, arena);
        observed->credentials_installed = observed->reason == REASON(UNSPECIFIED);
        observed->launch_environment_installed =
            observed->reason != REASON(CREDENTIAL_INSTALL_FAILED);
    }
    return observed;
}

static ConfigUpdateOperation *
describe_operation(const ProviderReadinessStatus *status, const char *receipt_id,
                   struct arena *arena)
{
    static const struct {
        ConfigUpdateOperationState state;
        ConfigApplyOutcome outcome;
    } results[] = {
        [STATE(PENDING)] = { OPERATION(PENDING), OUTCOME(UNSPECIFIED) },
        [STATE(READY)] = { OPERATION(APPLIED), OUTCOME(APPLIED) },
        [STATE(REVOKED)] = { OPERATION(APPLIED), OUTCOME(APPLIED) },
        [STATE(WITHHELD)] = { OPERATION(APPLIED), OUTCOME(DEGRADED) },
        [STATE(FAILED)] = { OPERATION(FAILED), OUTCOME(FAILED_CLOSED) },
        [STATE(SUPERSEDED)] = { OPERATION(SUPERSEDED), OUTCOME(IGNORED_STALE) },
    };
    ConfigUpdateOperation *operation = wire_new(arena, &config_update_operation__descriptor);

    operation->operation_id = text_empty(receipt_id) ? status->receipt->receipt_id : receipt_id;
    operation->sandbox_id = status->receipt->desired->sandbox_id;
    operation->component = CONFIG_COMPONENT__CONFIG_COMPONENT_PROVIDER_ENVIRONMENT;
    operation->state = results[status->state].state;
    operation->outcome = results[status->state].outcome;
    if (status->state == STATE(FAILED))
        operation->sanitized_error = "the provider's secrets cannot be opened, or not be bound";

    /* What an earlier receipt stood for is not known any more. */
    if (status->state != STATE(SUPERSEDED)) {
        operation->target_revision = wire_new(arena, &config_snapshot_revision__descriptor);
        operation->target_revision->component_case =
            CONFIG_SNAPSHOT_REVISION__COMPONENT_PROVIDER_TARGET;
        operation->target_revision->provider_target = status->receipt->desired;
    }
    return operation;
}

ProviderReadinessStatus *
readiness_status(const struct sandbox *sandbox, const char *name, const char *receipt_id,
                 struct arena *arena)
{
    const struct provider *provider = find_attached(sandbox, name);
    ProviderReadinessStatus *status = wire_new(arena, &provider_readiness_status__descriptor);

    status->evaluated_time = timestamp_from_ms(arena, clock_wall_ms());
    status->receipt = readiness_receipt(
        sandbox, name, PROVIDER_MUTATION_KIND__PROVIDER_MUTATION_KIND_OBSERVE, arena);
    if (sandbox_is_running(sandbox)) {
        status->observed = observe(sandbox, provider, arena);
        status->observed_time = status->evaluated_time;
    }

    if (!text_empty(receipt_id) && !text_equal(receipt_id, status->receipt->receipt_id)) {
        status->state = STATE(SUPERSEDED);
        status->reason = REASON(DESIRED_STATE_CHANGED);
    } else if (provider == NULL) {
        status->state = STATE(REVOKED);
    } else {
        status->reason =
            status->observed != NULL ? status->observed->reason : REASON(WAITING_FOR_SUPERVISOR);
        status->state = state_for(status->reason);
    }
    status->operation = describe_operation(status, receipt_id, arena);
    return status;
}
