/*
 * Whether a sandbox has a provider as it is stored. A change is in force before its call returns,
 * so nothing is kept for this: a receipt's id is a digest of the state that it stands for.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "proto/messages.h"

/* For the provider of that name, as it is now. All of it is in the arena. */
ProviderMutationReceipt *readiness_receipt(const struct sandbox *, const char *name,
                                           ProviderMutationKind, struct arena *);

/* `receipt_id` may be "". That of any other state than the present one is superseded. */
ProviderReadinessStatus *readiness_status(const struct sandbox *, const char *name,
                                          const char *receipt_id, struct arena *);
