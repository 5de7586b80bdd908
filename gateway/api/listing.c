#include "gateway/api/listing.h"

#include "base/text.h"
#include "gateway/access/scope.h"

int
listing_open(struct listing *listing, struct rpc_call *call, const WorkspaceSelector *scope,
             const char *label_selector, int32_t page_size, const char *page_token,
             struct error *error)
{
    if (scope_workspaces(call, scope, &listing->workspace, error) < 0 ||
        selector_parse(&listing->selector, rpc_arena(call), label_selector, error) < 0)
        return -1;
    return page_open(&listing->page, rpc_arena(call), page_size, page_token, error);
}

bool
listing_wants(struct listing *listing, const ObjectMeta *metadata, uint64_t position)
{
    return (listing->workspace == NULL || text_equal(metadata->workspace, listing->workspace)) &&
           selector_matches(&listing->selector, MAP_ENTRIES(metadata, labels),
                            metadata->n_labels) &&
           page_wants(&listing->page, position);
}
