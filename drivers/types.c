#include "drivers/types.h"

#include "base/buffer.h"
#include "base/text.h"
#include "drivers/docker/docker.h"
#include "drivers/external/external.h"
#include "drivers/kubernetes/kubernetes.h"
#include "drivers/local/local.h"
#include "drivers/podman/podman.h"
#include "drivers/vm/vm.h"

static const struct driver_type *const types[] = {
    &local_driver, &docker_driver, &podman_driver, &kubernetes_driver, &vm_driver, &external_driver,
};

const struct driver_type *
driver_find(const char *name, struct error *error)
{
    cleanup_buffer struct buffer known = { 0 };

    for (size_t i = 0; i < COUNT(types); i++) {
        if (text_equal(types[i]->name, name))
            return types[i];
        buffer_printf(&known, "%s%s", i == 0 ? "" : ", ", types[i]->name);
    }

    error_set(error, ERROR_INVALID_ARGUMENT, "driver \"%s\" is not one of: %s", name,
              buffer_text(&known));
    return NULL;
}
