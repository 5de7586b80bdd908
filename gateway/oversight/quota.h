/* How many requests for approval may be kept. One counts until its decision has been collected. */
#pragma once

#include "gateway/store/collection.h"
#include "nacre/oversight_records.pb-c.h"

/* Whether there is room for one more beside these ApprovalRecords. Pure. */
int quota_check(const HeldCommand *, struct records, struct error *);
