/* What the commands for policies and settings share. */
#pragma once

#include "cli/context.h"

/* Reads and checks a file, of which "-" is stdin. `warnings` is as in policy/policy.h. */
SandboxPolicy *policy_read_file(struct context *, const char *path, struct strings *warnings,
                                struct error *);

void policy_print_warnings(struct strings warnings);

/* A policy from the gateway, on stdout as YAML, or as a document with the keys of a file. */
int policy_print(struct context *, const SandboxPolicy *, struct error *);
json_t *policy_document(struct context *, const SandboxPolicy *, struct error *);

/* The sandbox of the first operand, or the one last used; "" under --global. */
const char *policy_choose_sandbox(struct context *, struct error *);

/* The policy and settings that hold for a sandbox. `policy` is NULL if it has yet to start. */
GetSandboxConfigResponse *policy_get_config(struct context *, const char *sandbox, struct error *);

/* Takes out the rules that providers have added. */
void policy_keep_base(SandboxPolicy *);

/*
 * Sends the request for that sandbox, and returns once the change is in force or --timeout is over.
 * For "" the change is global, and unless --yes was given the user is first asked the question.
 */
UpdateConfigResponse *policy_send(struct context *, const char *sandbox, UpdateConfigRequest *,
                                  const char *question, struct error *);

/* The same for a sandbox's policy, saying what came of it. Returns the exit status, or -1. */
int policy_submit(struct context *, const GetSandboxConfigResponse *before, const char *sandbox,
                  UpdateConfigRequest *, struct error *);
