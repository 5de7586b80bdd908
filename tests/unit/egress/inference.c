#include "egress/rules/inference.h"

#include <jansson.h>

#include "tests/unit/unit.h"

/* The body that the server would get, or the reason for the refusal. */
static const char *
routed(const char *text, struct arena *arena)
{
    cleanup_buffer struct buffer body = { 0 };
    struct ruling ruling;

    buffer_append_text(&body, text);
    if (inference_set_model(&body, "ours", &ruling) < 0)
        return arena_strdup(arena, ruling.reason);
    return arena_strdup(arena, buffer_text(&body));
}

static const char *
random_text(void)
{
    static const char *const texts[] = {
        "model", "models", "messages", "", "\"", "\\", "\\\"", "},{", "]", "é😀", "\n", "\"model\":",
    };

    return texts[unit_random(COUNT(texts))];
}

/* Each new value goes into the last array or object, so that they nest. */
static json_t *
random_object(void)
{
    json_t *root = json_object(), *parent = root;

    for (uint64_t left = unit_random(12); left > 0; left--) {
        json_t *value = unit_random(2)   ? json_string(random_text())
                        : unit_random(3) ? (unit_random(2) ? json_object() : json_array())
                                         : json_real(-1.5e30);

        if (json_is_array(parent))
            json_array_append_new(parent, value);
        else
            json_object_set_new(parent, random_text(), value);

        if (json_is_array(value) || json_is_object(value))
            parent = value;
        else if (unit_random(2))
            parent = root;
    }
    return root;
}

TEST(every_spelling_of_the_model_goes_and_the_rest_stays_byte_for_byte)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_TEXT(routed("\xef\xbb\xbf { }\r\n", &arena), "{\"model\":\"ours\"}");
    ASSERT_TEXT(routed("{\"MODEL\":1,\"n\" : 1.10,\"\\u006dodel\":2,\"model\":3}", &arena),
                "{\"model\":\"ours\",\"n\" : 1.10}");
}

TEST(what_a_lenient_server_might_read_another_way_is_refused)
{
    static const char *const texts[] = {
        "",           "[]",          "{",         "{\"a\":1,}",        "{\"a\":\"\\",
        "{a:1}",      "{\"a\":'b'}", "{\"a\":[}", "{\"a\":1/*\"*/\"}", "{}{\"model\":1}",
        "{\"a\":1]}",
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(texts); i++)
        ASSERT_CONTAINS(routed(texts[i], &arena), "must be a JSON object");
}

TEST(any_object_comes_out_as_jansson_would_edit_it)
{
    for (int round = 0; round < 2000; round++) {
        cleanup_arena struct arena arena = { 0 };
        json_auto_t *object = random_object();
        size_t style = JSON_INDENT(unit_random(3)) | (unit_random(2) ? JSON_ENSURE_ASCII : 0);
        cleanup_free char *text = json_dumps(object, style);
        json_auto_t *result = json_loads(routed(text, &arena), JSON_REJECT_DUPLICATES, NULL);

        json_object_del(object, "models");
        json_object_set_new(object, "model", json_string("ours"));
        CU_ASSERT(json_equal(result, object));
    }
}
