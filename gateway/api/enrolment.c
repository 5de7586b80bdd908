/* The calls that issue certificates: invite, enrol and renew. */
#include "base/clock.h"
#include "base/host.h"
#include "base/random.h"
#include "base/text.h"
#include "certs/issue.h"
#include "certs/token.h"
#include "gateway/access/bearer.h"
#include "gateway/access/clients.h"
#include "gateway/access/scope.h"
#include "gateway/access/tls.h"
#include "gateway/api/api.h"
#include "gateway/api/commit.h"
#include "gateway/sandbox/metadata.h"
#include "proto/time.h"

#define DEFAULT_TTL_MS ((int64_t)15 * 60 * 1000)
#define MIN_TTL_MS 1000
#define MAX_TTL_MS (30 * CERTS_DAY_MS)

/* What X.509 allows a common name. */
#define MAX_NAME 64

/* Certifies the credential's key, which is made if there is none, and notes its end in `record`. */
static int
certify(struct credential *credential, ClientRecord *record, const char *unit, int64_t lifetime_ms,
        struct error *error)
{
    cleanup_free char *role = xasprintf("%s%s", unit, record->id);
    struct certificate_profile profile = {
        .use = CERTIFICATE_CLIENT,
        .name = record->name,
        .role = role,
        .lifetime_ms = lifetime_ms,
    };

    if (issue_credential(credential, &profile, tls_authority(), error) < 0)
        return -1;
    record->expires_ms = certificate_expires_ms(credential_leaf(credential));
    return 0;
}

static int
check_name(const char *name, struct error *error)
{
    const ClientRecord *holder = client_get(name);

    if (metadata_check_name("name", name, error) < 0 || bearer_check_other_name(name, error) < 0)
        return -1;
    if (strlen(name) > MAX_NAME)
        return error_invalid(error, "name", "longer than %d bytes", MAX_NAME);
    if (text_equal(name, CERTS_LOCAL_ADMIN))
        return error_invalid(error, "name", "\"%s\" is the gateway's own operator; choose another",
                             name);

    if (holder != NULL && client_state(holder) == CLIENT_STATE__CLIENT_STATE_ACTIVE)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "client \"%s\" already exists; choose another name, or first run "
                         "`openshell client revoke %s`",
                         name, name);
    return holder == NULL ? clients_check_room(error) : members_check_room(error);
}

static int
make_record(struct rpc_call *call, const InviteClientRequest *request, ClientRecord *record,
            struct error *error)
{
    char *id = arena_alloc(rpc_arena(call), RANDOM_UUID_SIZE, 1);
    const char *workspace = text_empty(request->workspace) ? DEFAULT_WORKSPACE : request->workspace;

    if (check_name(request->name, error) < 0 || scope_check_workspace(call, workspace, error) < 0)
        return -1;
    if (request->role != CLIENT_ROLE__CLIENT_ROLE_USER &&
        request->role != CLIENT_ROLE__CLIENT_ROLE_ADMIN)
        return error_invalid(error, "role", "must be user or admin");

    random_uuid(id);
    record->name = request->name;
    record->id = id;
    record->role = request->role;
    record->state = CLIENT_STATE__CLIENT_STATE_INVITED;
    record->created_ms = clock_wall_ms();
    record->workspace = workspace;
    record->limits = request->limits;
    return 0;
}

static int
make_token(const InviteClientRequest *request, ClientRecord *record, InviteClientResponse *response,
           struct arena *arena, struct error *error)
{
    cleanup_token struct token token = { 0 };
    int64_t ttl_ms = request->ttl == NULL ? DEFAULT_TTL_MS : duration_to_ms(request->ttl);
    const char *host = NULL;

    if (ttl_ms < MIN_TTL_MS || ttl_ms > MAX_TTL_MS)
        return error_invalid(error, "ttl", "must be from 1s to 30d");
    if (request->port > UINT16_MAX)
        return error_invalid(error, "port", "must be at most %d", UINT16_MAX);
    if (!text_empty(request->host) && (host = host_canonical(arena, request->host, error)) == NULL)
        return error_invalid(error, "host", "%s", error->message);
    if (tls_certs()->server_root == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the root CA of the gateway's certificate is unknown, so no token can pin "
                         "it; append it to the file of --tls-cert");

    if (credential_parse(&token.authority, tls_certs()->server_root, NULL, error) < 0 ||
        certify(&token.invitation, record, CERTS_ROLE_INVITED, ttl_ms, error) < 0)
        return -1;

    token.endpoint = tls_endpoint(host, (int)request->port, &response->warning, arena);
    response->endpoint = token.endpoint;
    response->token = token_encode(&token, arena);
    return 0;
}

void
api_invite_client(struct rpc_call *call, const void *request)
{
    InviteClientResponse response = INVITE_CLIENT_RESPONSE__INIT;
    ClientRecord record = CLIENT_RECORD__INIT;
    struct arena *arena = rpc_arena(call);
    struct error error;

    if (make_record(call, request, &record, &error) < 0 ||
        make_token(request, &record, &response, arena, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    /* An invitation that was never taken up leaves nothing to the one that replaces it. */
    struct transaction *transaction = transaction_begin();
    const ClientRecord *earlier = client_get(record.name);
    if (earlier != NULL && earlier->state == CLIENT_STATE__CLIENT_STATE_INVITED)
        member_remove(transaction, earlier->workspace, record.name);

    /* The calls of an expired client of this name could outlast even the new one's revocation. */
    error_set(&error, ERROR_UNAUTHENTICATED, "\"%s\" has been invited anew", record.name);
    rpc_cancel_calls(record.name, NULL, call, &error);

    member_add(transaction, record.workspace, record.name, WORKSPACE_ROLE__WORKSPACE_ROLE_USER);
    client_put(transaction, &record);
    response.client = client_describe(&record, member_workspaces(record.name, arena), arena);

    log_info("\"%s\" invites \"%s\"", rpc_caller(call)->name, record.name);
    commit_and_reply(call, transaction, &response);
}

/* The gate has checked, in this turn of the loop, that the caller's record is as it needs. */
static void
grant_certificate(struct rpc_call *call, const CertificateRequest *request, const char *verb)
{
    cleanup_credential struct credential credential = { 0 };
    CertificateResponse response = CERTIFICATE_RESPONSE__INIT;
    struct arena *arena = rpc_arena(call);
    ClientRecord *record = wire_copy(client_get(rpc_caller(call)->name), arena);
    struct slice der = { request->public_key.data, request->public_key.len };
    struct error error;

    record->state = CLIENT_STATE__CLIENT_STATE_ACTIVE;
    if ((credential.key = public_key_unpack(der, &error)) == NULL ||
        certify(&credential, record, CERTS_ROLE_ENROLLED, tls_lifetime_ms(), &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct transaction *transaction = transaction_begin();
    client_put(transaction, record);
    response.certificate = credential_chain_pem(&credential, arena);
    response.client = client_describe(record, member_workspaces(record->name, arena), arena);

    log_info("\"%s\" %s", record->name, verb);
    commit_and_reply(call, transaction, &response);
}

void
api_enrol_client(struct rpc_call *call, const void *request)
{
    struct error error;

    if (rpc_caller(call)->role == ROLE_INVITED) {
        grant_certificate(call, request, "enrols");
        return;
    }
    error_set(&error, ERROR_FAILED_PRECONDITION, "enrolling takes a token, and \"%s\" needs none",
              rpc_caller(call)->name);
    rpc_fail(call, &error);
}

void
api_renew_client(struct rpc_call *call, const void *request)
{
    const ClientRecord *record = client_get(rpc_caller(call)->name);
    struct error error;

    if (record != NULL && !text_empty(record->id)) {
        grant_certificate(call, request, "renews its certificate");
        return;
    }
    error_set(&error, ERROR_FAILED_PRECONDITION,
              "the certificate of \"%s\" does not come from a token; %s", rpc_caller(call)->name,
              record == NULL ? "the gateway renews the one that it registers by itself"
                             : "the CA that issued it must renew it");
    rpc_fail(call, &error);
}
