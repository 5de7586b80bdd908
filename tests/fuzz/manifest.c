/* Libraries: drivers */
#include "drivers/image/manifest.h"

#include <assert.h>

#include "drivers/image/reference.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct manifest manifest = { 0 };
    struct strings digests;
    struct error error;
    struct blob blob;
    json_auto_t *document = json_parse((struct slice){ data, size }, "input", &error);

    if (manifest_choose(document, &arena, &blob, &error) == 0)
        assert(reference_is_digest(blob.digest));
    if (manifest_read(document, &arena, &manifest, &error) == 0)
        assert(reference_is_digest(manifest.configuration.digest));

    (void)manifest_read_saved(document, &arena, &manifest, &error);
    (void)manifest_read_configuration(document, &manifest, &arena, &digests, &error);
    return 0;
}
