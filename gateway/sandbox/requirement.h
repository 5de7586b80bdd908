/* What a create request may say about approval. Pure. */
#pragma once

#include "base/error.h"
#include "nacre/records.pb-c.h"
#include "proto/wire.h"

/*
 * Applies the request's annotations to terms that come from the gateway's defaults or from the
 * sandbox that is being copied. If those require approval, only an admin may loosen them.
 * The record is the new one, which still has the terms of its origin, if it has one.
 */
int requirement_settle(const CreateSandboxRequest *, const SandboxRecord *, bool is_admin,
                       SandboxTerms *, struct arena *, struct error *);
