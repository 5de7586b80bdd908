#include "proto/wire.h"
#include "nacre/link.pb-c.h"
#include "proto/check.h"
#include "proto/map.h"
#include "proto/messages.h"
#include "tests/unit/proto/samples.h"
#include "tests/unit/unit.h"

static struct error
refusal(const ProtobufCMessageDescriptor *descriptor, struct slice bytes)
{
    cleanup_arena struct arena arena = { 0 };
    struct error error = { 0 };

    CU_ASSERT_PTR_NULL(wire_unpack(descriptor, bytes, &arena, &error));
    CU_ASSERT_EQUAL(arena.size, 0);
    return error;
}

static void *
accepted(struct arena *arena, const ProtobufCMessageDescriptor *descriptor, struct slice bytes)
{
    struct error error = { 0 };
    void *message = wire_unpack(descriptor, bytes, arena, &error);

    ASSERT_TEXT(error.message, "");
    CU_ASSERT_PTR_NOT_NULL_FATAL(message);
    return message;
}

TEST(a_bad_field_is_refused_by_its_path)
{
    const struct {
        struct slice spec;
        const char *field;
        const char *reason;
    } cases[] = {
        { BYTES("\142\1a\142\3b\0c"), "command[1]", "NUL" },
        { BYTES("\62\4\12\2\300\200"), "template.image", "UTF-8" },
        { BYTES("\52\3\12\1k\52\3\12\1k"), "environment[1]", "\"k\" appears twice" },
        { BYTES("\52\0\52\2\12\0"), "environment[1]", "\"\" appears twice" },
        { BYTES("\62\0\62\0"), "template", "set twice" },
        { BYTES("\62\2\10\1"), "template.image", "wire type" },
        { BYTES("\152\0"), "tty", "wire type" },
        { BYTES("\62\3\12\5a"), "template", "cut short" },
        { BYTES("\0\0"), "", "well-formed SandboxSpec" },
        { BYTES("\23"), "", "well-formed SandboxSpec" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error error = refusal(&sandbox_spec__descriptor, cases[i].spec);

        CU_ASSERT_EQUAL(error.code, ERROR_INVALID_ARGUMENT);
        ASSERT_TEXT(error.field, cases[i].field);
        ASSERT_CONTAINS(error.message, cases[i].field);
        ASSERT_CONTAINS(error.message, cases[i].reason);
    }
}

TEST(two_members_of_a_oneof_are_refused)
{
    ASSERT_TEXT(refusal(&exec_sandbox_input__descriptor, BYTES("\12\0\22\1x")).field, "stdin");
}

TEST(two_maps_may_share_a_key)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxTemplate *template =
        accepted(&arena, &sandbox_template__descriptor, BYTES("\42\3\12\1k\52\3\12\1k"));

    ASSERT_TEXT(MAP_GET(template, labels, "k"), "");
    ASSERT_TEXT(MAP_GET(template, annotations, "k"), "");
}

TEST(numbers_may_be_packed_or_not)
{
    cleanup_arena struct arena arena = { 0 };
    NetworkEndpoint *endpoint =
        accepted(&arena, &network_endpoint__descriptor, BYTES("\112\2\1\2\110\3"));

    CU_ASSERT_EQUAL(endpoint->n_ports, 3);
    ASSERT_CONTAINS(refusal(&network_endpoint__descriptor, BYTES("\112\1\200")).message, "broken");
}

TEST(a_command_may_hold_any_byte_but_nul)
{
    cleanup_arena struct arena arena = { 0 };
    ExecSandboxRequest *request = accepted(&arena, &exec_sandbox_request__descriptor,
                                           BYTES("\22\1\377\32\1\376\42\6\12\1\375\22\1\374"));
    Link__Exec *exec =
        accepted(&arena, &link__exec__descriptor, BYTES("\12\1\377\22\1\376\32\1\375"));

    ASSERT_TEXT(request->command[0], "\377");
    ASSERT_TEXT(request->workdir, "\376");
    ASSERT_TEXT(MAP_GET(request, environment, "\375"), "\374");
    ASSERT_TEXT(exec->environment[0], "\375");
    ASSERT_CONTAINS(refusal(&exec_sandbox_request__descriptor, BYTES("\22\1\0")).message, "NUL");
    ASSERT_CONTAINS(refusal(&exec_sandbox_request__descriptor, BYTES("\12\1\377")).message, "UTF");
}

TEST(an_absent_map_value_is_empty)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxSpec *spec = accepted(&arena, &sandbox_spec__descriptor, BYTES("\72\5\52\3\12\1k"));

    CU_ASSERT_PTR_NOT_NULL(spec->policy->network_policies[0]->value);
}

TEST(nesting_is_accepted_up_to_the_limit)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice list = BYTES("");

    for (int depth = 1; depth + 2 <= CHECK_MAX_DEPTH; depth += 2)
        list = sample_within(&arena, 1, sample_within(&arena, 6, list));
    struct slice deepest = sample_within(&arena, 6, list);
    accepted(&arena, &value__descriptor, deepest);

    struct error error = refusal(&list_value__descriptor, sample_within(&arena, 1, deepest));
    ASSERT_CONTAINS(error.message, "more than 100 messages deep");
}

TEST(what_is_accepted_fits_the_memory_limit)
{
    /* Empty endpoints, binaries and unknown fields. */
    const struct slice items[] = { BYTES("\22\0"), BYTES("\32\0"), BYTES("\172\0") };

    for (size_t i = 0; i < COUNT(items); i++) {
        struct error error = { 0 };
        size_t count = 1000;

        for (; error.code == ERROR_NONE; count += count / 2) {
            cleanup_arena struct arena input = { 0 };
            cleanup_arena struct arena arena = { 0 };

            wire_unpack(&network_policy_rule__descriptor, sample_repeated(&input, items[i], count),
                        &arena, &error);
            CU_ASSERT_FATAL(arena.size <= CHECK_MAX_OVERHEAD);
        }
        CU_ASSERT_EQUAL(error.code, ERROR_RESOURCE_EXHAUSTED);
        CU_ASSERT(count > 100000);
    }
}

TEST(large_bytes_do_not_count_against_the_memory_limit)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice data = { arena_alloc(&arena, 64, MIB), 64 * MIB };
    ExecSandboxRequest *request =
        accepted(&arena, &exec_sandbox_request__descriptor, sample_within(&arena, 6, data));

    CU_ASSERT_EQUAL(request->stdin.len, 64 * MIB);
}

TEST(an_unknown_field_is_found_at_any_depth)
{
    cleanup_arena struct arena arena = { 0 };
    const ProtobufCMessageDescriptor *type = &create_sandbox_request__descriptor;

    ASSERT_TEXT(wire_unknown_field(accepted(&arena, type, BYTES("\12\4\62\2\112\0")), &arena),
                "spec.template.9");
    ASSERT_TEXT(wire_unknown_field(accepted(&arena, type, BYTES("\32\2\30\1")), &arena),
                "labels[0].3");
    CU_ASSERT_PTR_NULL(wire_unknown_field(accepted(&arena, type, BYTES("\12\2\62\0")), &arena));
}

TEST(any_message_survives_packing_and_copying)
{
    for (int i = 0; i < 500; i++) {
        cleanup_arena struct arena arena = { 0 };
        const ProtobufCMessageDescriptor *type = &sandbox__descriptor;
        Sandbox *sandbox = accepted(&arena, type, sample_random(&arena, type));
        struct slice packed = wire_pack(sandbox, &arena);

        CU_ASSERT(sample_equal(packed, wire_pack(accepted(&arena, type, packed), &arena)));
        CU_ASSERT(sample_equal(packed, wire_pack(wire_copy(sandbox, &arena), &arena)));
    }
}
