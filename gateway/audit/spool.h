/*
 * Where the audit log's notes outlive the gateway until the store has them.
 *
 * A note costs one write to the page cache, so it is made on the loop, before the command starts or
 * the reply goes out. There are two files, so that one can be emptied while the other fills.
 *
 * A spool that fails says so in the gateway's log. Its notes then last only if the gateway does.
 */
#pragma once

#include "base/buffer.h"
#include "nacre/audit_records.pb-c.h"

/* Gives each note that an earlier gateway left, in order. Blocks: for start-up. */
void spool_open(const char *folder, void (*found)(const AuditNote *));

void spool_write(const AuditNote *);

/* Later notes go to the other file, if that is empty. */
void spool_turn(void);

/* The notes up to that one are no longer needed. */
void spool_release(uint64_t serial);
