/* What a new sandbox takes over from the snapshot that it starts from. Pure. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "nacre/records.pb-c.h"

/*
 * Gives the record the snapshot's files, driver, image, disk limit and terms, and its policy unless
 * the spec has one. Refuses a record that asks for another driver, image or disk limit. The spec
 * has been checked, and is the record's own; nothing that it points to is changed.
 */
int origin_apply(const SnapshotRecord *, SandboxRecord *, struct arena *, struct error *);
