#include "gateway/access/token_scopes.h"

#include "base/text.h"

/* Each name has a space on both sides. An RPC that is not here needs TOKEN_SCOPE_ALL. */
static const struct {
    const char *scope;
    const char *methods;
} needs[] = {
    { NULL, " GetProviderCredentials EnrolClient RenewClient " },
    { "", " Health GetCurrentUser " },
    { "sandbox:read",
      " GetSandbox ListSandboxes WatchSandbox GetSandboxLogs ListSandboxProviders"
      " GetSandboxProviderStatus GetSandboxPolicyStatus ListSandboxPolicies GetSandboxTemplate"
      " ListSandboxTemplates GetService ListServices ListSnapshots ListImages ExplainPolicy " },

    /* To read a sandbox's files takes a command in OpenShell, and so the scope of one. */
    { "sandbox:write",
      " CreateSandbox UpdateSandbox DeleteSandbox StartSandbox StopSandbox SuspendSandbox"
      " ResumeSandbox RenewSandbox BeginRootfsTarStaging CreateSandboxTemplate"
      " DeleteSandboxTemplate AttachSandboxProvider DetachSandboxProvider ExecSandbox"
      " ExecSandboxInteractive CreateSshSession RevokeSshSession ForwardTcp ExposeService"
      " DeleteService CreateSnapshot DeleteSnapshot ForkSandbox"
      " Stat List Read ReadTree Write Remove " },
    { "provider:read", " GetProvider ListProviders GetProviderProfile ListProviderProfiles"
                       " LintProviderProfiles GetProviderRefreshStatus " },
    { "provider:write",
      " CreateProvider UpdateProvider DeleteProvider ImportProviderProfiles UpdateProviderProfiles"
      " DeleteProviderProfile ConfigureProviderRefresh RotateProviderCredential"
      " DeleteProviderRefresh " },
    { "config:read", " GetGatewayInfo CheckHost GetGatewayConfig GetSandboxConfig GetDraftPolicy"
                     " GetDraftHistory " },
    { "config:write", " UpdateConfig ApproveDraftChunk ApproveAllDraftChunks RejectDraftChunk"
                      " EditDraftChunk UndoDraftChunk ClearDraftChunks " },
    { "workspace:read", " GetWorkspace ListWorkspaces ListWorkspaceMembers " },
    { "workspace:write",
      " CreateWorkspace DeleteWorkspace AddWorkspaceMember RemoveWorkspaceMember " },
    { "inference:read", " GetInferenceRoute GetClusterInference " },
    { "inference:write", " SetInferenceRoute SetClusterInference DeleteInferenceRoute " },
};

static bool
has_word(const char *words, const char *word)
{
    cleanup_free char *spaced = xasprintf(" %s ", word);

    return strstr(words, spaced) != NULL;
}

const char *
token_scopes_needed(const char *method)
{
    for (size_t i = 0; i < COUNT(needs); i++) {
        if (has_word(needs[i].methods, method))
            return needs[i].scope;
    }
    return TOKEN_SCOPE_ALL;
}

struct strings
token_scopes_sift(struct strings scopes, struct arena *arena)
{
    struct strings kept = { 0 };

    for (size_t i = 0; i < scopes.count; i++) {
        const char *scope = scopes.items[i];

        if (!text_empty(scope) && !has_word(" openid profile email offline_access ", scope))
            strings_add(&kept, arena, scope);
    }
    return kept;
}
