/* Libraries: cli gateway */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "cli/profile_file.h"
#include "gateway/provider/profile_check.h"
#include "gateway/rotation/oauth.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const RefreshGrant grant = REFRESH_GRANT__INIT;
    const struct slice text = { data, size };
    struct oauth_answer answer;
    struct error error;

    if (oauth_read(&grant, 200, text, &arena, &answer, &error) == 0)
        assert(strpbrk(answer.access_token, "\r\n") == NULL && answer.lifetime_ms > 0);

    const ProviderProfile *profile = profile_parse(&arena, "profile.yaml", text, &error);
    if (profile != NULL && (profile = profile_accept(profile, &arena, &error)) != NULL)
        assert(profile_accept(profile, &arena, &error) != NULL);
    return 0;
}
