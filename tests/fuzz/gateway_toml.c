/* Libraries: config */
#include <assert.h>
#include <string.h>

#include "config/gateway.h"
#include "config/import/import.h"

/* A blind search would seldom find the names, so the input also goes below each of these. */
static const char *const starts[] = {
    "",
    "[openshell.gateway]\n",
    "[openshell.gateway]\nserver_sans = ",
    "[openshell.gateway]\nbind_address = ",
    "[openshell.drivers.kubernetes]\nnamespace = ",
};

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < COUNT(starts); i++) {
        cleanup_arena struct arena arena = { 0 };
        size_t length = strlen(starts[i]);
        char *text = arena_alloc(&arena, length + size + 1, 1);
        struct imported imported;
        struct error error;

        memcpy(mempcpy(text, starts[i], length), data, size);
        if (import_config(&imported, &arena, "g.toml", text, length + size, "/", &error) == 0)
            assert(gateway_config_check(imported.yaml, true, &error) == 0);
        else
            assert(strncmp(error.message, "g.toml:", strlen("g.toml:")) == 0);
    }
    return 0;
}
