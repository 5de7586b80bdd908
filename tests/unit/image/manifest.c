#include "drivers/image/manifest.h"

#include <sys/utsname.h>

#include "tests/unit/unit.h"

#define OURS (strcmp(machine(), "x86_64") == 0 ? "amd64" : "arm64")

static const char *
machine(void)
{
    static struct utsname host;

    CU_ASSERT(uname(&host) == 0);
    return host.machine;
}

static json_t *
entry(struct arena *arena, int number, const char *os, const char *architecture,
      const char *variant)
{
    return json_pack("{sss{ssssss}}", "digest", arena_printf(arena, "sha256:%064d", number),
                     "platform", "os", os, "architecture", architecture, "variant", variant);
}

TEST(the_plainest_variant_for_this_host_is_chosen_in_any_order)
{
    for (int round = 0; round < 50; round++) {
        cleanup_arena struct arena arena = { 0 };
        json_t *entries[] = {
            entry(&arena, 0, "linux", OURS, ""),        entry(&arena, 1, "linux", OURS, "v9"),
            entry(&arena, 2, "windows", OURS, ""),      entry(&arena, 3, "linux", "s390x", ""),
            entry(&arena, 4, "unknown", "unknown", ""),
        };
        json_auto_t *index = json_pack("{s[]}", "manifests");
        struct error error;
        struct blob chosen;

        for (size_t i = 0; i < COUNT(entries); i++)
            json_array_insert_new(json_at(index, "manifests"), unit_random(i + 1), entries[i]);

        CU_ASSERT_FATAL(manifest_choose(index, &arena, &chosen, &error) == 0);
        ASSERT_TEXT(chosen.digest, arena_printf(&arena, "sha256:%064d", 0));
    }
}

TEST(what_is_no_image_is_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        { "{\"schemaVersion\":1}", "schema 2" },
        { "{\"schemaVersion\":2,\"config\":{\"mediaType\":\"a/helm.config\"}}", "a/helm.config" },
        { "{\"schemaVersion\":2,\"layers\":[{\"digest\":\"sha256:../../x\"}]}", "bad digest" },
        { "{\"schemaVersion\":2,\"layers\":[{\"mediaType\":\"tar+encrypted\"}]}", "encrypted" },
    };
    cleanup_arena struct arena arena = { 0 };
    struct manifest manifest;
    struct error error;

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *document = json_loads(cases[i][0], 0, NULL);

        CU_ASSERT(manifest_read(document, &arena, &manifest, &error) < 0);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}
