#include "egress/rules/ruling.h"

#include <jansson.h>

#include "tests/unit/unit.h"

TEST(a_refusal_is_json_with_an_inert_reason_whatever_text_it_quotes)
{
    for (size_t round = 0; round < 500; round++) {
        cleanup_buffer struct buffer body = { 0 };
        char text[700] = "";
        struct ruling ruling;

        for (size_t at = unit_random(sizeof(text)); at > 0; at--)
            text[at - 1] = (char)(1 + unit_random(255));
        CU_ASSERT(ruling_set(&ruling, RULING_DENIED, "not %s", text) < 0);

        /* It goes into the first line of an answer too. */
        CU_ASSERT_PTR_NULL(strpbrk(ruling.reason, "\r\n\x1b"));

        ruling_explain(&ruling, &(struct subject){ .path = text }, &body);
        json_t *object = json_loads(buffer_text(&body), 0, NULL);
        CU_ASSERT_PTR_NOT_NULL_FATAL(object);
        ASSERT_TEXT(json_string_value(json_object_get(object, "detail")), ruling.reason);
        ASSERT_TEXT(json_string_value(json_object_get(object, "binary")), "unknown");
        json_decref(object);
    }
}
