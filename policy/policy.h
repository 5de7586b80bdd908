/*
 * A sandbox's policy as a document: read, checked, written and updated. policy/decide.h applies it.
 *
 * The model is the message SandboxPolicy. A policy is valid if we enforce all that it says; any
 * other field is refused by name. Its canonical form is the one spelling of its meaning: maps are
 * sorted, hosts are in lower case, every rule has a name, `ports` holds all of an endpoint's ports
 * and `port` the first, and values that have no effect are gone.
 *
 * Nothing in policy/ does I/O or keeps state, so any thread may call it. Results live in the arena
 * and do not point into the arguments. `warnings` may be NULL; it gains a line for each thing that
 * is legal but loose. Errors and warnings quote the user's text: escape them for a terminal.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "proto/messages.h"

#define POLICY_MAX_FILE_SIZE MIB
#define POLICY_HASH_SIZE 65

/* Starts the name of each rule that a provider adds. */
#define POLICY_PROVIDER_PREFIX "_provider_"

/* config/default-policy.yaml, in canonical form. */
SandboxPolicy *policy_default(struct arena *);

/* YAML to a valid policy in canonical form. Messages start with "FILE:LINE: PATH: ". */
SandboxPolicy *policy_parse(struct arena *, const char *file_name, struct slice yaml,
                            struct strings *warnings, struct error *);

/* The same for a message from the wire. Messages start with "PATH: ". */
SandboxPolicy *policy_accept(struct arena *, const SandboxPolicy *, struct strings *warnings,
                             struct error *);

/* Reads one message of a policy, such as an endpoint, from another file. It is not yet checked. */
struct yaml_node;
void *policy_read_part(struct arena *, const ProtobufCMessageDescriptor *, const struct yaml_node *,
                       struct error *);

/* A policy of that one named rule, which it points to. It is not yet checked. */
SandboxPolicy *policy_of_rule(struct arena *, NetworkPolicyRule *);

/* A valid policy as YAML, from which policy_parse makes its canonical form. */
char *policy_format(struct arena *, const SandboxPolicy *);

/* SHA-256 of a valid policy's canonical form, in hexadecimal. */
void policy_hash(const SandboxPolicy *, char hash[POLICY_HASH_SIZE]);

/* The file rules to apply: the policy's own, not copied, or the default's if it has none. */
const FilesystemPolicy *policy_filesystem(struct arena *, const SandboxPolicy *);

/*
 * What a live sandbox's policy becomes when `next` replaces it; both are canonical. The sections
 * filesystem_policy, landlock and process are fixed: `next` may repeat them or leave them out.
 */
SandboxPolicy *policy_replace(struct arena *, const SandboxPolicy *current,
                              const SandboxPolicy *next, struct error *);

/*
 * Applies all of UpdateConfig's operations to a canonical policy, or none. The result is valid and
 * canonical; its hash tells whether anything changed.
 */
SandboxPolicy *policy_merge(struct arena *, const SandboxPolicy *current,
                            PolicyMergeOperation *const *operations, size_t count,
                            struct strings *warnings, struct error *);
