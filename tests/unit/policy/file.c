#include "base/text.h"
#include "proto/wire.h"
#include "tests/unit/policy/fixture.h"

static const char clean[] = "version: 1\n"
                            "filesystem_policy:\n"
                            "  include_workdir: true\n"
                            "  read_only:\n"
                            "  - /usr\n"
                            "process:\n"
                            "  run_as_user: \"1500\"\n"
                            "network_policies:\n"
                            "  api:\n"
                            "    name: api\n"
                            "    endpoints:\n"
                            "    - host: api.test\n"
                            "      port: 443\n"
                            "      protocol: rest\n"
                            "      enforcement: enforce\n"
                            "      rules:\n"
                            "      - allow:\n"
                            "          method: GET\n"
                            "          path: /v1/**\n"
                            "          query:\n"
                            "            page: \"*\"\n"
                            "            tag:\n"
                            "              any:\n"
                            "              - a\n"
                            "    binaries:\n"
                            "    - path: /usr/bin/curl\n"
                            "  mirror:\n"
                            "    name: mirror\n"
                            "    endpoints:\n"
                            "    - host: \"*.example.com\"\n"
                            "      ports:\n"
                            "      - 80\n"
                            "      - 443\n"
                            "    binaries:\n"
                            "    - path: /usr/bin/curl\n";

TEST(a_canonical_file_is_written_as_it_was_read)
{
    ASSERT_TEXT(formatted(parsed(clean)), clean);
}

TEST(a_file_as_people_save_it_means_what_the_clean_one_means)
{
    const SandboxPolicy *policy = parsed(
        "\xef\xbb\xbf# comment\r\n---\r\n"
        "network_policies:\r\n"
        "  mirror:\r\n"
        "    binaries: &tools [{path: /usr/bin/curl, harness: true}]\r\n"
        "    endpoints: [{host: '*.Example.COM', ports: [443, '80', 443], tls: terminate}]\r\n"
        "  api:\r\n"
        "    binaries: *tools\r\n"
        "    endpoints:\r\n"
        "      - <<: {protocol: rest, enforcement: enforce, access: ''}\r\n"
        "        host: API.test.\r\n"
        "        port: \"443\"\r\n"
        "        websocket_credential_rewrite: false\r\n"
        "        rules: [allow: {method: get, path: /v1/**, query: {tag: {any: [a]}, page: "
        "'*'}}]\r\n"
        "network_middlewares: {}\r\n"
        "landlock:\r\n"
        "process: {run_as_user: 1500}\r\n"
        "filesystem_policy: {read_only: [//usr/./], include_workdir: True}\r\n"
        "version: '1'");

    ASSERT_TEXT(formatted(policy), clean);
    ASSERT_TEXT(hash_of(policy), hash_of(parsed(clean)));
}

TEST(the_hash_is_pinned_and_follows_the_meaning)
{
    /* SHA-256 of the bytes 08 01. */
    ASSERT_TEXT(hash_of(parsed("version: 1")),
                "fb8da7eb5b1b399e7321179dac9e9f65773d7331e1e30554e3911e4325e1ef19");
    CU_ASSERT_STRING_NOT_EQUAL(hash_of(parsed(ENDPOINT("host: a.test, port: 80"))),
                               hash_of(parsed(ENDPOINT("host: a.test, port: 81"))));
}

TEST(a_message_has_the_hash_of_its_file_however_a_client_fills_it)
{
    const SandboxPolicy *policy = parsed(ENDPOINT("host: api.test, port: 443"));
    SandboxPolicy *sent = wire_copy(policy, &fixture_arena);
    NetworkPolicyRule *rule = sent->network_policies[0]->value;

    sent->version = 0;
    sent->process = wire_new(&fixture_arena, &process_policy__descriptor);
    rule->name = "";
    rule->endpoints[0]->n_ports = 0;
    rule->endpoints[0]->tls = NETWORK_TLS_MODE__NETWORK_TLS_MODE_PASSTHROUGH;
    ASSERT_TEXT(hash_of(sent), hash_of(policy));
}

static const char *
awkward_text(void)
{
    static const char *const pieces[] = {
        "a",
        "null",
        "~",
        "<<",
        "true",
        "1",
        "0x1",
        " ",
        ": ",
        " #",
        "-",
        "'",
        "\"",
        "\\\\",
        "*",
        "&",
        "!",
        "%",
        "|",
        ",",
        "}",
        "---",
        "\xc3\xa9",
        "\xc2\x85",
        "\xe2\x80\xa8",
        "\xef\xbb\xbf",
    };
    const char *text = "";

    for (size_t left = 1 + unit_random(3); left > 0; left--)
        text = arena_printf(&fixture_arena, "%s%s", text, pieces[unit_random(COUNT(pieces))]);
    return text;
}

TEST(output_fed_back_in_is_unchanged)
{
    for (int round = 0; round < 300; round++) {
        SandboxPolicy *sent = parsed(clean);
        NetworkEndpoint *endpoint = sent->network_policies[0]->value->endpoints[0];
        L7Allow *allow = endpoint->rules[0]->allow;
        struct error error = { 0 };

        sent->network_policies[0]->key = awkward_text();
        sent->network_policies[1]->value->name = awkward_text();
        sent->network_policies[1]->value->endpoints[0]->ports[0] = 1 + unit_random(500);
        sent->filesystem->read_only[0] = arena_printf(&fixture_arena, "/%s", awkward_text());
        endpoint->enforcement = unit_random(3);
        endpoint->allow_encoded_slash = (int)unit_random(2);
        allow->query[0]->key = awkward_text();
        allow->query[0]->value->glob = awkward_text();
        allow->query[1]->value->any[0] = awkward_text();

        const SandboxPolicy *policy = policy_accept(&fixture_arena, sent, NULL, &error);
        ASSERT_TEXT(error.message, "");
        CU_ASSERT_PTR_NOT_NULL_FATAL(policy);

        const SandboxPolicy *again = parsed(formatted(policy));
        ASSERT_TEXT(formatted(again), formatted(policy));
        ASSERT_TEXT(hash_of(again), hash_of(sent));
    }
}

TEST(the_default_policy_has_files_and_no_network)
{
    const SandboxPolicy *policy = policy_default(&fixture_arena);

    CU_ASSERT_EQUAL(policy->n_network_policies, 0);
    CU_ASSERT(policy->filesystem->include_workdir);
    ASSERT_CONTAINS(formatted(policy), "  - /usr\n");
    ASSERT_TEXT(warnings_of(formatted(policy)), "");
}

TEST(a_policy_without_file_rules_gets_those_of_the_default)
{
    CU_ASSERT_EQUAL(policy_filesystem(&fixture_arena, parsed("version: 1"))->n_read_only,
                    policy_default(&fixture_arena)->filesystem->n_read_only);
    CU_ASSERT_EQUAL(policy_filesystem(&fixture_arena, parsed(clean))->n_read_only, 1);
}
