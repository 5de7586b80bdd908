/* Workspaces and their members. Records are as gateway/store/collection.h says. */
#pragma once

#include "gateway/store/collection.h"
#include "nacre/access_records.pb-c.h"

#define DEFAULT_WORKSPACE "default"

#define WORKSPACES_MAX 10000
#define MEMBERS_MAX 100000 /* over all workspaces */

/* Blocks: for start-up. Makes the default workspace if need be. */
int workspaces_load(struct error *);

const WorkspaceRecord *workspace_get(const char *name);
struct records workspaces_list(struct arena *);

/* The name is free and well-formed. */
const WorkspaceRecord *workspace_add(struct transaction *, const char *name,
                                     const CreateWorkspaceRequest *labelled);

/* With its members. */
void workspace_remove(struct transaction *, const char *name);

bool workspaces_are_full(void);

const MemberRecord *member_get(const char *workspace, const char *subject);
struct records members_of_workspace(const char *workspace, struct arena *);
struct records members_all(struct arena *);

/* The workspaces that have this member, in the order that it joined them. */
struct strings member_workspaces(const char *subject, struct arena *);

/* One that is a member already stays as it is. */
const MemberRecord *member_add(struct transaction *, const char *workspace, const char *subject,
                               WorkspaceRole);
void member_remove(struct transaction *, const char *workspace, const char *subject);

int members_check_room(struct error *);
