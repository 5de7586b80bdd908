#include "gateway/lifecycle/mirror.h"

#include "proto/wire.h"
#include "tests/unit/unit.h"

TEST(a_phase_of_a_newer_release_does_not_make_an_orphan)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxRecord record = SANDBOX_RECORD__INIT;

    record.metadata = wire_new(&arena, &object_meta__descriptor);
    record.spec = wire_new(&arena, &sandbox_spec__descriptor);
    record.state = wire_new(&arena, &sandbox_state__descriptor);
    record.state->phase = (SandboxPhase)9999;
    record.holder = "0123456789abcdef";

    struct sandbox *sandbox = mirror_add(&record, "someone");
    CU_ASSERT_EQUAL(sandbox->phase, SANDBOX_PHASE__SANDBOX_PHASE_UNKNOWN);
    CU_ASSERT_FALSE(mirror_is_orphaned(sandbox));

    mirror_set_orphaned(sandbox, true);
    CU_ASSERT(mirror_is_orphaned(sandbox));
    mirror_set_orphaned(sandbox, false);
    CU_ASSERT_FALSE(mirror_is_orphaned(sandbox));
    sandbox_remove(sandbox);
}
