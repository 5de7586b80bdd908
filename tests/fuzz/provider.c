/* Libraries: gateway */
#include <assert.h>
#include <stdint.h>

#include "base/text.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/endpoints.h"

static void
try_text(const char *text, struct arena *arena)
{
    struct endpoints endpoints;
    struct error error;

    if (endpoints_parse(text, arena, &endpoints, &error) == 0) {
        for (size_t i = 0; i < endpoints.count; i++)
            assert(endpoints.items[i]->port > 0 && !text_empty(endpoints.items[i]->host));
    }

    const char *url = endpoints_base_url(text, arena, &error);
    assert(url == NULL || strpbrk(url, " \r\n") == NULL);
}

static void
try_update(const UpdateProviderRequest *request, struct arena *arena)
{
    struct error error;

    request->provider->type = "openai";
    Provider *old = draft_create(request->provider, arena, &error);
    if (old == NULL)
        return;

    old->metadata = wire_new(arena, &object_meta__descriptor);
    const Provider *draft = draft_update(old, request, arena, &error);
    for (size_t i = 0; draft != NULL && i < draft->n_credentials; i++)
        assert(strpbrk(draft->credentials[i]->value, "\r\n") == NULL);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct error error;
    const UpdateProviderRequest *request = wire_unpack(
        &update_provider_request__descriptor, (struct slice){ data, size }, &arena, &error);

    try_text(arena_copy(&arena, data, size), &arena);
    if (request != NULL && request->provider != NULL)
        try_update(request, &arena);
    return 0;
}
