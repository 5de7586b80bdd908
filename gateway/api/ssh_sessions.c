/* CreateSshSession and RevokeSshSession. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/rpc/server.h"
#include "gateway/sandbox/terms.h"
#include "gateway/tunnel/session.h"
#include "proto/messages.h"
#include "proto/time.h"

void
api_create_ssh_session(struct rpc_call *call, const void *message)
{
    const CreateSshSessionRequest *request = message;
    CreateSshSessionResponse response = CREATE_SSH_SESSION_RESPONSE__INIT;
    struct error error;
    struct sandbox *sandbox =
        scope_ready_sandbox(call, request->workspace_scope, request->sandbox, &error);

    if (sandbox == NULL ||
        terms_check_unseen(sandbox->record, rpc_caller(call), "SSH or a forward", &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    const struct session *session = session_create(sandbox);
    response.sandbox_id = sandbox->id;
    response.token = session->token;
    response.expiration_time = timestamp_from_ms(rpc_arena(call), session->expiry_ms);

    /* To a client, a loopback address here means the address that it is using already. */
    response.gateway_scheme = "https";
    response.gateway_host = "127.0.0.1";
    response.gateway_port = (uint32_t)rpc_server_port(rpc_caller(call)->token != NULL);
    rpc_reply(call, &response);
}

static int
revoke_session(struct rpc_call *call, const RevokeSshSessionRequest *request,
               DeletionOutcome *outcome, struct error *error)
{
    struct session *session = session_find(request->token);

    if (text_empty(request->token))
        return error_invalid(error, "token", "is required");

    if (session != NULL && scope_may_enter(call, session->sandbox->workspace)) {
        session_revoke(session);
        *outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
    } else if (request->allow_missing) {
        *outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
    } else {
        return error_set(error, ERROR_NOT_FOUND, "no session has that token");
    }
    return 0;
}

void
api_revoke_ssh_session(struct rpc_call *call, const void *request)
{
    RevokeSshSessionResponse response = REVOKE_SSH_SESSION_RESPONSE__INIT;
    struct error error;

    if (revoke_session(call, request, &response.outcome, &error) < 0)
        rpc_fail(call, &error);
    else
        rpc_reply(call, &response);
}
