/* Libraries: drivers yaml_tree */
#include "drivers/kubernetes/kubeconfig.h"

#include <assert.h>
#include <string.h>

/* The input is the last of two files, so that little of it is needed to reach a cluster or a user.
 */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] = "current-context: c\n"
                                "contexts: [{name: c, context: {cluster: k, user: u}}]\n";
    cleanup_arena struct arena arena = { 0 };
    struct kubeconfig config;
    struct error error;
    const struct yaml_node *files[] = {
        yaml_tree_parse(&arena, "start", start, strlen(start), &error),
        yaml_tree_parse(&arena, "/k/config", data, size, &error),
    };

    if (files[1] != NULL && kubeconfig_read(&config, &arena, files, COUNT(files), &error) == 0)
        assert(strncmp(config.server, "http", 4) == 0 && config.host != NULL);
    return 0;
}
