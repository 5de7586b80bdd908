/* Libraries: policy */
#include <assert.h>

#include "base/text.h"
#include "policy/glob.h"
#include "policy/target.h"

/* What comes out must be what a second reading gives. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);
    char host[HOST_SIZE];
    struct target again;
    struct error error;
    struct url url;

    if (url_parse(&arena, text, size, &url, &error) < 0 &&
        url_parse_typed(&arena, text, &url, &error) < 0)
        return 0;

    assert(host_normalize(url.host, strlen(url.host), host, &error) == 0);
    assert(text_equal(host, url.host));

    const struct target *target = &url.target;
    assert(target_parse(&arena, target->text, strlen(target->text), &again, &error) == 0);
    assert(text_equal(again.text, target->text) && text_equal(again.decoded, target->decoded));
    assert(strstr(target->flattened, "/../") == NULL);

    bool matches = glob_match(target_decode_pattern(&arena, target->path), target->decoded, '/');
    assert(matches || strpbrk(target->path, "[{") != NULL);
    return 0;
}
