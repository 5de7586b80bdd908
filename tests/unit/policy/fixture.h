/* Policies for tests. Everything that these return lives until the program ends. */
#pragma once

#include "policy/decide.h"
#include "tests/unit/unit.h"

#define CURL "/usr/bin/curl"

/* A file whose rules start on line 3, and one such rule for curl. */
#define RULES "version: 1\nnetwork_policies:\n"
#define RULE(name, endpoints) \
    "  " name ": {binaries: [{path: " CURL "}], endpoints: [" endpoints "]}\n"

/* A file with the one rule `web`, which has one endpoint. */
#define ENDPOINT(fields) RULES RULE("web", "{" fields "}")

#define REST "host: api.test, port: 443, protocol: rest, "
#define ENFORCED REST "enforcement: enforce, "

extern struct arena fixture_arena;

/* The policy must be valid. */
SandboxPolicy *parsed(const char *yaml);
const struct compiled_policy *compiled(const char *yaml);

/* The error or the warnings for the text as p.yaml; "" for none. */
const char *refusal_of(const char *yaml);
const char *warnings_of(const char *yaml);

const char *formatted(const SandboxPolicy *);
const char *hash_of(const SandboxPolicy *);
