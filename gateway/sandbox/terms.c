#include "gateway/sandbox/terms.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "gateway/sandbox/requirement.h"
#include "policy/command_pattern.h"
#include "proto/annotations.h"
#include "proto/map.h"

#define TERM(name) offsetof(SandboxTerms, name)

static const struct amount {
    const char *key;
    size_t offset; /* of a uint64_t */
    int (*parse)(const char *text, uint64_t *amount, struct error *);
    bool may_be_none;
} amounts[] = {
    { ANNOTATION_LEASE, TERM(lease_ms), number_parse_period, true },
    { ANNOTATION_IDLE_SLEEP, TERM(idle_sleep_ms), number_parse_period, true },
    { ANNOTATION_APPROVAL_TIMEOUT, TERM(approval_timeout_ms), number_parse_period, false },
    { ANNOTATION_EXEC_TIMEOUT, TERM(exec_timeout_ms), number_parse_period, false },
    { ANNOTATION_EXEC_OUTPUT, TERM(exec_output_bytes), number_parse_bytes, false },
};

static const struct oversight_config *config;

static int
check_default(const char *name, uint64_t fallback, uint64_t most, struct error *error)
{
    if (most != 0 && fallback > most)
        return error_set(error, ERROR_INVALID_ARGUMENT, "--exec-%s is more than --exec-max-%s",
                         name, name);
    return 0;
}

int
terms_configure(const struct oversight_config *given, struct error *error)
{
    config = given;
    if (command_patterns_check(config->auto_approve.items, config->auto_approve.count, error) < 0)
        return error_wrap(error, "--auto-approve");
    if (check_default("timeout", config->exec_timeout_ms, config->exec_max_timeout_ms, error) < 0)
        return -1;
    return check_default("output", config->exec_output_bytes, config->exec_max_output_bytes, error);
}

bool
terms_knows(const char *key)
{
    for (size_t i = 0; i < COUNT(amounts); i++) {
        if (text_equal(key, amounts[i].key))
            return true;
    }
    return text_equal(key, ANNOTATION_REQUIRE_APPROVAL) || text_equal(key, ANNOTATION_AUTO_APPROVE);
}

static SandboxTerms *
starting_terms(const SandboxTerms *inherited, struct arena *arena)
{
    SandboxTerms *terms = inherited != NULL ? wire_copy(inherited, arena)
                                            : wire_new(arena, &sandbox_terms__descriptor);

    if (terms->lease_ms == 0)
        terms->lease_ms = config->lease_ms;
    if (inherited == NULL)
        terms->idle_sleep_ms = config->idle_sleep_ms;
    if (!terms->require_approval) {
        terms->require_approval = config->require_approval;
        terms->auto_approve = config->auto_approve.items;
        terms->n_auto_approve = config->auto_approve.count;
        terms->approval_timeout_ms = config->approval_timeout_ms;
    }
    return terms;
}

static int
read_amounts(const CreateSandboxRequest *request, SandboxTerms *terms, struct error *error)
{
    for (const struct amount *amount = amounts; amount < amounts + COUNT(amounts); amount++) {
        const char *text = MAP_GET(request, annotations, amount->key);
        uint64_t *value = (void *)((char *)terms + amount->offset);

        if (text == NULL)
            continue;
        if (amount->may_be_none && text_equal(text, "none"))
            *value = 0;
        else if (amount->parse(text, value, error) < 0)
            return error_invalid(error, "annotations", "%s: %s", amount->key, error->message);
        else if (*value == 0)
            return error_invalid(error, "annotations", "%s: must be more than 0", amount->key);
    }
    return 0;
}

int
terms_settle(const CreateSandboxRequest *request, const struct rpc_caller *caller,
             SandboxRecord *record, struct arena *arena, struct error *error)
{
    SandboxTerms *terms = starting_terms(record->terms, arena);

    if (read_amounts(request, terms, error) < 0 ||
        requirement_settle(request, record, caller->role == ROLE_ADMIN, terms, arena, error) < 0)
        return -1;

    terms->lease_expires_ms = terms->lease_ms == 0 ? 0 : clock_wall_ms() + (int64_t)terms->lease_ms;
    record->terms = terms;
    return 0;
}

const SandboxTerms *
terms_of(const SandboxRecord *record)
{
    static const SandboxTerms none = SANDBOX_TERMS__INIT;

    return record->terms == NULL ? &none : record->terms;
}

void
terms_describe(const SandboxRecord *record, ObjectMeta *metadata, struct arena *arena)
{
    const SandboxTerms *terms = terms_of(record);

    if (terms->lease_expires_ms != 0) {
        char *time = arena_alloc(arena, CLOCK_TEXT_SIZE, 1);

        clock_format(terms->lease_expires_ms, time);
        MAP_PUT(arena, metadata, annotations, ANNOTATION_LEASE_EXPIRES, time);
    }

    if (!terms->require_approval)
        return;
    MAP_PUT(arena, metadata, annotations, ANNOTATION_REQUIRE_APPROVAL, "true");
    if (terms->n_auto_approve > 0 || MAP_GET(metadata, annotations, ANNOTATION_AUTO_APPROVE))
        MAP_PUT(arena, metadata, annotations, ANNOTATION_AUTO_APPROVE,
                text_join(arena, terms->auto_approve, terms->n_auto_approve, "\n"));
}

int
terms_check_unseen(const SandboxRecord *record, const struct rpc_caller *caller, const char *what,
                   struct error *error)
{
    if (!terms_of(record)->require_approval || caller->role == ROLE_ADMIN)
        return 0;
    return error_set(error, ERROR_PERMISSION_DENIED,
                     "sandbox \"%s\" requires approval, so %s takes the admin role; send each "
                     "command with all of its input, or with </dev/null",
                     record->metadata->name, what);
}

static uint64_t
choose(uint64_t own, uint64_t fallback, uint64_t most)
{
    uint64_t limit = own != 0 ? own : fallback;

    return limit == 0 || (most != 0 && limit > most) ? most : limit;
}

uint64_t
terms_timeout_ms(const SandboxRecord *record, uint64_t wanted_ms, bool tty)
{
    uint64_t fallback = choose(terms_of(record)->exec_timeout_ms, config->exec_timeout_ms, 0);

    return choose(wanted_ms, tty ? 0 : fallback, config->exec_max_timeout_ms);
}

uint64_t
terms_output_bytes(const SandboxRecord *record, bool tty)
{
    uint64_t fallback = choose(terms_of(record)->exec_output_bytes, config->exec_output_bytes, 0);

    return choose(0, tty ? 0 : fallback, config->exec_max_output_bytes);
}
