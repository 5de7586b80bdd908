#include "drivers/kubernetes/objects.h"

#include "config/gateway.h"
#include "tests/unit/unit.h"

TEST(a_pod_has_its_sandboxs_marks_beside_our_own)
{
    const struct kubernetes_config config = { .runtime_class = "plain" };
    const struct driver_settings settings = { .gateway_id = "gateway", .kubernetes = &config };
    const struct driver driver = { .settings = &settings, .link_address = "gateway:1" };
    struct driver_sandbox sandbox = { .id = "id", .name = "name" };
    cleanup_arena struct arena arena = { 0 };

    json_auto_t *usual = kube_pod(&driver, &sandbox, false);
    ASSERT_TEXT(json_text_at(usual, "spec.runtimeClassName"), "plain");

    strings_add(&sandbox.labels, &arena, "team=blue");
    strings_add(&sandbox.annotations, &arena, "note=a=b");
    sandbox.runtime_class = "kata";

    json_auto_t *pod = kube_pod(&driver, &sandbox, false);
    ASSERT_TEXT(json_text_at(pod, "spec.runtimeClassName"), "kata");
    ASSERT_TEXT(json_text_at(pod, "metadata.labels.team"), "blue");
    ASSERT_TEXT(json_text_at(pod, "metadata.annotations.note"), "a=b");
    CU_ASSERT_EQUAL(json_object_size(json_at(pod, "metadata.labels")), 3);
}
