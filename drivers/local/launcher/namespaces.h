/* The sandbox's namespaces and its identity in them. Call these in order. Each dies on failure. */
#pragma once

#include <sys/types.h>

/*
 * Forks into new namespaces, which belong to the host's `uid`, and into the cgroup v2 that `cgroup`
 * is open on unless it is -1. The caller exits; only the child returns, as PID 1. It has every
 * capability inside and none outside, and still opens files as the gateway's user.
 */
void namespaces_enter(uid_t uid, gid_t gid, int cgroup);

/* From here on it opens files as the sandbox's user. */
void namespaces_become_user(void);

/* Lets anyone listen on any port. It goes through /proc, which must be the sandbox's by now. */
void namespaces_open_low_ports(void);

/* Leaves no capability that a program could start with or gain. */
void namespaces_drop_capabilities(void);

/*
 * In place of all the above, for work on a sandbox's files: the caller itself becomes their owner,
 * with every capability over them and none over anything else.
 */
void namespaces_enter_as_owner(uid_t uid, gid_t gid);
