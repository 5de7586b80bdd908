/* Libraries: config */
#include <assert.h>
#include <sys/mman.h>

#include "base/file.h"
#include "config/gateway.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_fd int file = memfd_create("config", MFD_CLOEXEC);
    char *flag = arena_printf(&arena, "--config=/proc/self/fd/%d", file);
    struct gateway_config config;
    struct error error;

    if (file_write_all(file, data, size) < 0)
        abort();
    if (gateway_config_load(&config, &arena, 1, &flag, &error) == 0)
        assert(config.drivers.count > 0 && (config.tls_cert == NULL) == (config.tls_key == NULL));
    return 0;
}
