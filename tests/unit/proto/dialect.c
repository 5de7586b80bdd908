#include "proto/dialect.h"
#include "proto/annotations.h"
#include "proto/dialect_rules.h"
#include "proto/map.h"
#include "proto/messages.h"
#include "proto/time.h"
#include "tests/unit/proto/samples.h"
#include "tests/unit/unit.h"

static void *
request_in(enum dialect expected, struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
           struct slice bytes)
{
    enum dialect dialect = DIALECT_UNKNOWN;
    struct error error = { 0 };
    void *request = dialect_unpack(descriptor, bytes, &dialect, arena, &error);

    ASSERT_TEXT(error.message, "");
    CU_ASSERT_PTR_NOT_NULL_FATAL(request);
    CU_ASSERT_EQUAL(dialect, expected);
    CU_ASSERT_PTR_NULL(wire_unknown_field(request, arena));
    return request;
}

static struct error
refusal(const ProtobufCMessageDescriptor *descriptor, struct slice bytes)
{
    cleanup_arena struct arena arena = { 0 };
    enum dialect dialect = DIALECT_UNKNOWN;
    struct error error = { 0 };

    CU_ASSERT_PTR_NULL(dialect_unpack(descriptor, bytes, &dialect, &arena, &error));
    CU_ASSERT_EQUAL(dialect, DIALECT_UNKNOWN);
    return error;
}

TEST(a_request_shows_its_dialect)
{
    cleanup_arena struct arena arena = { 0 };
    const struct {
        const ProtobufCMessageDescriptor *type;
        struct slice bytes;
        enum dialect dialect;
    } cases[] = {
        { &get_sandbox_request__descriptor, BYTES("\12\1s"), DIALECT_0_0 },
        { &get_sandbox_request__descriptor, BYTES("\22\1w"), DIALECT_0_0 },
        { &get_sandbox_request__descriptor, BYTES("\22\3\12\1w"), DIALECT_0_1 },
        { &get_sandbox_request__descriptor, BYTES("\22\0"), DIALECT_0_1 },
        { &exec_sandbox_input__descriptor, BYTES("\12\0"), DIALECT_0_0 },
        { &exec_sandbox_input__descriptor, BYTES("\12\2\142\0"), DIALECT_0_1 },
        { &exec_sandbox_input__descriptor, BYTES("\22\1x"), DIALECT_UNKNOWN },
        { &tcp_forward_frame__descriptor, BYTES("\12\0"), DIALECT_0_0 },
        { &tcp_forward_frame__descriptor, BYTES("\12\3\32\1w"), DIALECT_0_1 },
        { &tcp_forward_frame__descriptor, BYTES("\22\1x"), DIALECT_UNKNOWN },
        { &get_sandbox_policy_status_request__descriptor, BYTES("\30\1"), DIALECT_UNKNOWN },
        { &list_workspaces_request__descriptor, BYTES("\22\1t"), DIALECT_0_1 },
        { &health_request__descriptor, BYTES(""), DIALECT_UNKNOWN },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        request_in(cases[i].dialect, &arena, cases[i].type, cases[i].bytes);
}

TEST(an_older_list_gains_a_token_and_a_selector)
{
    cleanup_arena struct arena arena = { 0 };
    ListProvidersRequest *request =
        request_in(DIALECT_0_0, &arena, &list_providers_request__descriptor,
                   BYTES("\10\377\377\377\377\17\20\7\40\1"));

    CU_ASSERT_EQUAL(request->page_size, INT32_MAX);
    ASSERT_TEXT(request->page_token, "@7");
    CU_ASSERT_EQUAL(request->workspace_scope->selection_case,
                    WORKSPACE_SELECTOR__SELECTION_ALL_WORKSPACES);
}

TEST(one_workspace_and_all_of_them_are_refused_together)
{
    ASSERT_TEXT(refusal(&list_sandboxes_request__descriptor, BYTES("\42\1w\50\1")).field,
                "workspace_scope");
}

TEST(only_an_older_create_outlives_its_command)
{
    cleanup_arena struct arena arena = { 0 };
    const ProtobufCMessageDescriptor *type = &create_sandbox_request__descriptor;
    CreateSandboxRequest *older =
        request_in(DIALECT_0_0, &arena, type, BYTES("\12\3\142\1x\52\1w"));
    CreateSandboxRequest *newer =
        request_in(DIALECT_0_1, &arena, type, BYTES("\12\3\142\1x\50\1\72\3\12\1w"));

    ASSERT_TEXT(older->workspace_scope->workspace, "w");
    ASSERT_TEXT(MAP_GET(older, annotations, ANNOTATION_OUTLIVE_COMMAND), "true");
    CU_ASSERT(newer->await_main_process_attachment);
    CU_ASSERT_EQUAL(newer->n_annotations, 0);
}

TEST(older_times_are_converted)
{
    cleanup_arena struct arena arena = { 0 };
    ExecSandboxRequest *exec =
        request_in(DIALECT_0_0, &arena, &exec_sandbox_request__descriptor, BYTES("\50\11\62\1x"));
    WatchSandboxRequest *watch =
        request_in(DIALECT_0_0, &arena, &watch_sandbox_request__descriptor, BYTES("\100\351\7"));

    CU_ASSERT_EQUAL(duration_to_ms(exec->execution_timeout), 9000);
    CU_ASSERT_EQUAL(exec->stdin.len, 1);
    CU_ASSERT_EQUAL(timestamp_to_ms(watch->since_time), 1001);
}

TEST(an_expiry_of_zero_clears_it)
{
    cleanup_arena struct arena arena = { 0 };
    UpdateProviderRequest *request =
        request_in(DIALECT_0_0, &arena, &update_provider_request__descriptor,
                   BYTES("\22\5\12\1a\20\5\22\3\12\1b"));

    CU_ASSERT_EQUAL_FATAL(request->n_credential_expiration_times, 1);
    CU_ASSERT_EQUAL(timestamp_to_ms(request->credential_expiration_times[0]->value), 5);
    ASSERT_TEXT(request->clear_credential_expiration_keys[0], "b");
}

TEST(a_host_and_port_become_a_target)
{
    cleanup_arena struct arena arena = { 0 };
    AddDenyRules *rules =
        request_in(DIALECT_0_0, &arena, &add_deny_rules__descriptor, BYTES("\12\1h\20\120\32\0"));

    ASSERT_TEXT(rules->target->host, "h");
    CU_ASSERT_EQUAL(rules->target->ports[0], 80);
    CU_ASSERT_EQUAL(rules->n_deny_rules, 1);
}

TEST(an_endpoint_goes_out_in_the_callers_form)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice words = BYTES("\42\13passthrough\52\7enforce\62\12read-write");
    NetworkEndpoint *endpoint =
        request_in(DIALECT_0_0, &arena, &network_endpoint__descriptor, words);

    CU_ASSERT(sample_equal(dialect_pack(endpoint, DIALECT_0_0, &arena), words));
    CU_ASSERT(sample_equal(dialect_pack(endpoint, DIALECT_0_1, &arena), BYTES("\40\3\50\1\60\2")));
}

TEST(an_unknown_word_is_refused_with_the_choices)
{
    struct error error =
        refusal(&network_policy_rule__descriptor, BYTES("\22\0\22\12\52\10enforced"));

    CU_ASSERT_EQUAL(error.code, ERROR_INVALID_ARGUMENT);
    ASSERT_TEXT(error.message,
                "endpoints[1].enforcement: \"enforced\" is not one of: enforce, audit");
}

TEST(a_flood_of_older_fields_is_refused)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice flood = sample_repeated(&arena, BYTES("\50\1"), 100000);

    CU_ASSERT_EQUAL(refusal(&exec_sandbox_request__descriptor, flood).code,
                    ERROR_RESOURCE_EXHAUSTED);
}

TEST(a_missing_sandbox_was_not_deleted)
{
    cleanup_arena struct arena arena = { 0 };
    DeleteSandboxResponse reply = DELETE_SANDBOX_RESPONSE__INIT;

    reply.outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
    CU_ASSERT(sample_equal(dialect_pack(&reply, DIALECT_UNKNOWN, &arena), BYTES("\20\1\10\1")));
    reply.outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
    CU_ASSERT(sample_equal(dialect_pack(&reply, DIALECT_UNKNOWN, &arena), BYTES("\20\3")));
}

TEST(an_older_client_gets_a_named_status_and_a_phase_of_its_time)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice completed = BYTES("\12\3\22\1n\32\2\60\11");
    Sandbox *sandbox = request_in(DIALECT_UNKNOWN, &arena, &sandbox__descriptor, completed);

    CU_ASSERT(sample_equal(dialect_pack(sandbox, DIALECT_0_1, &arena), completed));
    CU_ASSERT(sample_equal(dialect_pack(sandbox, DIALECT_0_0, &arena),
                           BYTES("\12\3\22\1n\32\5\12\1n\60\7")));
}

TEST(output_is_not_copied_a_second_time)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice data = { arena_alloc(&arena, 1, MIB), MIB };
    ExecSandboxEvent *event = request_in(DIALECT_UNKNOWN, &arena, &exec_sandbox_event__descriptor,
                                         sample_within(&arena, 1, sample_within(&arena, 1, data)));
    size_t before = arena.size;

    CU_ASSERT(dialect_pack(event, DIALECT_0_0, &arena).size > MIB);
    CU_ASSERT(arena.size - before < MIB + KIB);
}

TEST(a_policy_or_provider_that_is_sent_back_is_the_same)
{
    const ProtobufCMessageDescriptor *types[] = { &sandbox_policy__descriptor,
                                                  &provider__descriptor };

    for (int i = 0; i < 1000; i++) {
        cleanup_arena struct arena arena = { 0 };
        const ProtobufCMessageDescriptor *type = types[unit_random(COUNT(types))];
        enum dialect dialect = unit_random(2) == 0 ? DIALECT_0_0 : DIALECT_0_1;
        struct error error;

        void *sent = wire_unpack(type, sample_random(&arena, type), &arena, &error);
        void *back =
            dialect_unpack(type, dialect_pack(sent, dialect, &arena), &dialect, &arena, &error);
        CU_ASSERT_PTR_NOT_NULL_FATAL(back);
        CU_ASSERT(sample_equal(wire_pack(sent, &arena), wire_pack(back, &arena)));
    }
}

TEST(the_newest_requests_pass_untouched)
{
    for (int i = 0; i < 3000; i++) {
        cleanup_arena struct arena arena = { 0 };
        const ProtobufCServiceDescriptor *service = &open_shell__descriptor;
        const ProtobufCMessageDescriptor *type =
            service->methods[unit_random(service->n_methods)].input;
        struct error error;
        struct rewrite rewrite = { request_rules, SIZE_MAX, DIALECT_UNKNOWN, &arena, &error };
        struct slice sent = sample_random(&arena, type);
        struct slice seen = sent;

        CU_ASSERT_EQUAL(rewrite_message(&rewrite, type, &seen), 0);
        CU_ASSERT_PTR_EQUAL(seen.data, sent.data);
    }
}

TEST(the_rules_of_a_type_stand_together)
{
    const struct rule *tables[] = { request_rules, reply_rules };

    for (size_t i = 0; i < COUNT(tables); i++) {
        for (const struct rule *rule = tables[i]; rule->message != NULL; rule++) {
            for (const struct rule *later = rule + 1; later->message != NULL; later++)
                CU_ASSERT(later->message != rule->message || later[-1].message == rule->message);
        }
    }
}

TEST(a_user_agent_may_tell_the_dialect)
{
    CU_ASSERT_EQUAL(dialect_of_user_agent("tonic/0.14.6"), DIALECT_0_0);
    CU_ASSERT_EQUAL(dialect_of_user_agent("nacre-cli/0.1.0"), DIALECT_0_1);
    CU_ASSERT_EQUAL(dialect_of_user_agent("grpc-python/1.76.0"), DIALECT_UNKNOWN);
    CU_ASSERT_EQUAL(dialect_of_user_agent(NULL), DIALECT_UNKNOWN);
}
