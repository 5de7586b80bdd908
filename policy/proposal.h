/*
 * Rules made from denied traffic, and what a person should know before approving one. As in
 * policy/policy.h, there is no I/O and no state.
 */
#pragma once

#include "policy/decide.h"

/* Of a program's path and of a request's. */
#define PROPOSAL_MAX_TEXT 512

/* What was denied. A sandbox chose all of it. No text is NULL. */
struct denial {
    enum policy_gap gap;
    const char *binary;
    const char *host;
    uint32_t port;
    const char *method;  /* for POLICY_GAP_REQUEST */
    const char *path;    /* likewise: a target's */
    const char *address; /* for POLICY_GAP_ADDRESS */
};

/* One line, fit for a terminal, that is the same for denials that make the same rule. */
const char *proposal_describe(struct arena *, const struct denial *);

/*
 * The canonical rule that allows that traffic and no other. Its name ends in `suffix`. NULL if
 * there is no such rule, as for an address that no policy opens.
 */
NetworkPolicyRule *proposal_rule(struct arena *, const struct denial *, const char *suffix);

/* A place where a provider's secret is put into the sandbox's requests. */
struct secret_place {
    const char *provider;
    const char *host; /* may be a pattern */
    uint32_t port;
};

/* The sandbox that a rule would be added to. */
struct proposal_scene {
    const SandboxPolicy *policy; /* the one in force */
    const char *workdir;         /* or NULL */
    const struct secret_place *places;
    size_t n_places;
};

/* Sentences on why a canonical rule needs a closer look, or "". */
const char *proposal_concerns(struct arena *, const NetworkPolicyRule *,
                              const struct proposal_scene *);

/*
 * The most that a canonical rule allows: a line for each endpoint, fit for a terminal, such as
 * "/usr/bin/curl -> api.test:443: GET /items".
 */
struct strings proposal_grants(struct arena *, const NetworkPolicyRule *);
