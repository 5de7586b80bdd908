/* Libraries: egress */
#include <assert.h>
#include <jansson.h>
#include <stdint.h>

#include "base/text.h"
#include "egress/rules/inference.h"

/* Whatever a server can read as JSON names our model, and no other. */
static void
check(const struct buffer *body)
{
    json_auto_t *object = json_loadb((const char *)body->data, body->size, 0, NULL);
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value) {
        if (strcasecmp(key, "model") == 0 || strcasecmp(key, "models") == 0)
            assert(json_is_string(value) && text_equal(json_string_value(value), "ours"));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer body = { 0 };
    json_auto_t *given = json_loadb((const char *)data, size, 0, NULL);
    struct ruling ruling;

    buffer_append(&body, data, size);
    if (inference_set_model(&body, "ours", &ruling) == 0)
        check(&body);
    else
        assert(!json_is_object(given) || memchr(data, '\0', size) != NULL);
    return 0;
}
