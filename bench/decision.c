/*
 * Prints the seconds of processor time that one decision takes under a policy of N rules: all that
 * nacre-egress asks about a connection and its first request. Half of the rules have a wildcard,
 * the hosts asked about go round all of them, and every third is one that no rule covers.
 */
#include <string.h>
#include <time.h>

#include "base/log.h"
#include "base/number.h"
#include "policy/decide.h"

#define DECISIONS 60000
#define BINARY "/usr/bin/curl"

static const struct compiled_policy *
make_policy(struct arena *arena, size_t rules, struct error *error)
{
    cleanup_buffer struct buffer yaml = { 0 };

    buffer_append_text(&yaml, "version: 1\nnetwork_policies:\n");
    for (size_t i = 0; i < rules; i++)
        buffer_printf(&yaml,
                      "  rule%zu: {binaries: [{path: " BINARY "}], endpoints: [{port: 443, "
                      "host: '%s.site%04zu.example.com', protocol: rest, enforcement: enforce, "
                      "rules: [{allow: {method: GET, path: /v1/**}}]}]}\n",
                      i, i % 2 == 0 ? "api" : "*", i);

    const SandboxPolicy *policy =
        policy_parse(arena, "policy", (struct slice){ yaml.data, yaml.size }, NULL, error);
    return policy == NULL ? NULL : policy_compile(arena, policy, NULL, error);
}

static bool
allows(const struct compiled_policy *policy, const char *host, const struct address *address,
       const struct target *target)
{
    const struct policy_connection connection = { .host = host, .port = 443, .binary = BINARY };

    return policy_decide_connection(policy, &connection).verdict == POLICY_ALLOW &&
           policy_decide_address(policy, &connection, address).verdict == POLICY_ALLOW &&
           policy_decide_content(policy, &connection, "GET", target, &(struct policy_content){ 0 })
                   .verdict == POLICY_ALLOW;
}

int
main(int argc, char **argv)
{
    static const char *hosts[DECISIONS];
    cleanup_arena struct arena arena = { 0 };
    const struct compiled_policy *policy;
    struct address address;
    struct target target;
    struct error error;
    uint64_t rules;

    if (argc != 2 || !address_parse("11.0.0.1", &address))
        log_fatal("usage: bench-decision RULES");
    if (number_parse(argv[1], 1, 4096, &rules, &error) < 0 ||
        target_parse(&arena, "/v1/models", strlen("/v1/models"), &target, &error) < 0 ||
        (policy = make_policy(&arena, rules, &error)) == NULL)
        log_fatal("%s", error.message);

    for (size_t i = 0; i < DECISIONS; i++)
        hosts[i] = arena_printf(&arena, "api.%s%04zu.example.com", i % 3 == 0 ? "none" : "site",
                                (size_t)(i * 7919 % rules));

    clock_t started = clock();
    for (size_t i = 0; i < DECISIONS; i++) {
        if (allows(policy, hosts[i], &address, &target) != (i % 3 != 0))
            log_fatal("the decision on %s is wrong", hosts[i]);
    }
    (void)printf("%g\n", (double)(clock() - started) / CLOCKS_PER_SEC / DECISIONS);
    return EXIT_SUCCESS;
}
