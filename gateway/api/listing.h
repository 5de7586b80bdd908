/* A page of a list whose request chooses by workspace and by labels. */
#pragma once

#include "gateway/api/page.h"
#include "gateway/rpc/rpc.h"
#include "gateway/sandbox/metadata.h"
#include "proto/messages.h"

struct listing {
    const char *workspace; /* NULL for all of them */
    struct selector selector;
    struct page page;
};

/* Takes the request's fields. What it makes is in the call's arena. */
int listing_open(struct listing *, struct rpc_call *, const WorkspaceSelector *,
                 const char *label_selector, int32_t page_size, const char *page_token,
                 struct error *);

/* As page_wants, for an item that the request may not have asked for. */
bool listing_wants(struct listing *, const ObjectMeta *, uint64_t position);
