#include "proto/map.h"
#include "proto/messages.h"
#include "tests/unit/unit.h"

TEST(put_adds_or_replaces_and_leaves_sharers_alone)
{
    cleanup_arena struct arena arena = { 0 };
    ObjectMeta metadata = OBJECT_META__INIT;

    CU_ASSERT_PTR_NULL(MAP_GET(&metadata, labels, "team"));
    MAP_PUT(&arena, &metadata, labels, "team", "red");
    ObjectMeta earlier = metadata;
    MAP_PUT(&arena, &metadata, labels, "team", "blue");
    MAP_PUT(&arena, &metadata, labels, "tier", "one");

    CU_ASSERT_EQUAL(metadata.n_labels, 2);
    ASSERT_TEXT(MAP_GET(&metadata, labels, "team"), "blue");
    ASSERT_TEXT(MAP_GET(&earlier, labels, "team"), "red");
}
