/* Libraries: drivers */
#include <assert.h>

#include "base/clock.h"
#include "drivers/kubernetes/objects.h"
#include "drivers/kubernetes/status.h"

/* What a cluster says, read as a pod, as its events, and as the time that a credential ends. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct error error;
    json_auto_t *document = json_parse((struct slice){ data, size }, "input", &error);
    struct pod_status status = pod_judge(document, &arena);
    const char *id = kube_sandbox_of(document);

    pod_add_event(&status, document, &arena);
    assert(status.reason != NULL && status.message != NULL);
    assert(id == NULL || driver_is_id(id));
    assert(clock_parse(arena_copy(&arena, data, size)) >= -1);
    return 0;
}
