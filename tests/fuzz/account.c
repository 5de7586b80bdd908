/* Libraries: supervisor */
#include "supervisor/account.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

/* The input is the five texts of a request, with a NUL after each. No answer may be root. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *input = arena_copy(&arena, data, size);
    const char *texts[5];
    struct account account;
    struct error error;

    for (size_t i = 0, at = 0; i < COUNT(texts); i++) {
        texts[i] = input + at;
        at = MIN(at + strlen(texts[i]) + 1, size);
    }

    const struct account_request request = {
        .passwd_text = texts[0],
        .group_text = texts[1],
        .user = texts[2],
        .group = texts[3],
        .image_user = texts[4],
    };
    if (account_choose(&request, &arena, &account, &error) < 0)
        return 0;

    assert(account.uid != 0 && account.gid != 0 && account.name[0] != '\0');
    for (size_t i = 0; i < account.n_groups; i++)
        assert(account.groups[i] != 0);
    return 0;
}
