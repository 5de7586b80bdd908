#include "gateway/access/clients.h"
#include "gateway/access/bearer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/access/workspaces.h"
#include "proto/time.h"

#define ASK_AGAIN "ask the gateway's administrator for a new token"

static void
changed_elsewhere(UNUSED const char *workspace, const char *name, const void *before,
                  const void *after)
{
    const ClientRecord *old = before, *new = after;
    struct error why;

    if (old == NULL || (new != NULL &&new->state !=
                        CLIENT_STATE__CLIENT_STATE_REVOKED &&text_equal(old->id, new->id)))
        return;

    error_set(&why, ERROR_UNAUTHENTICATED, "the certificate of \"%s\" has been revoked", name);
    rpc_cancel_calls(name, NULL, NULL, &why);
}

static struct collection clients = { "client", &client_record__descriptor,
                                     .changed = changed_elsewhere };

int
clients_load(struct error *error)
{
    return collection_load(&clients, error);
}

const ClientRecord *
client_get(const char *name)
{
    return collection_get(&clients, "", name);
}

struct records
clients_list(struct arena *arena)
{
    return collection_list(&clients, NULL, NULL, arena);
}

const ClientRecord *
client_put(struct transaction *transaction, const ClientRecord *record)
{
    cleanup_free char *name = xstrdup(record->name);
    ClientRecord numbered = *record;

    if (numbered.serial == 0)
        numbered.serial = collection_next_serial(&clients);
    transaction_put(transaction, &clients, "", name, &numbered);
    return client_get(name);
}

int
clients_check_room(struct error *error)
{
    if (collection_size(&clients) >= CLIENTS_MAX)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway knows %d clients, which is the limit", CLIENTS_MAX);
    return members_check_room(error);
}

ClientState
client_state(const ClientRecord *record)
{
    if (record->state != CLIENT_STATE__CLIENT_STATE_REVOKED && clock_wall_ms() > record->expires_ms)
        return CLIENT_STATE__CLIENT_STATE_EXPIRED;
    return record->state;
}

ClientInfo *
client_describe(const ClientRecord *record, struct strings workspaces, struct arena *arena)
{
    ClientInfo *info = wire_new(arena, &client_info__descriptor);

    info->name = arena_strdup(arena, record->name);
    info->role = record->role;
    info->state = client_state(record);
    info->created_time = timestamp_from_ms(arena, record->created_ms);
    info->expiration_time = timestamp_from_ms(arena, record->expires_ms);
    info->workspaces = workspaces.items;
    info->n_workspaces = workspaces.count;
    info->limits = record->limits == NULL ? NULL : wire_copy(record->limits, arena);
    info->external = text_empty(record->id);
    return info;
}

static int
check_invitation(const ClientRecord *record, const char *id, struct error *error)
{
    const char *fault = NULL;

    if (record == NULL)
        fault = "the gateway has no record of this token";
    else if (!text_equal(record->id, id))
        fault = "this token was replaced by a newer one for the same name";
    else if (record->state == CLIENT_STATE__CLIENT_STATE_REVOKED)
        fault = "this token was revoked";
    else if (record->state != CLIENT_STATE__CLIENT_STATE_INVITED)
        fault = "this token has already been used, and works only once";

    return fault == NULL ? 0 : error_set(error, ERROR_UNAUTHENTICATED, "%s; " ASK_AGAIN, fault);
}

/* `id` is "" for a certificate of the operator's CA. */
static int
check_certificate(const ClientRecord *record, const char *name, const char *id, struct error *error)
{
    if (record == NULL)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the gateway has no record of the client \"%s\"; " ASK_AGAIN, name);
    if (text_empty(id) && !text_empty(record->id))
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the name \"%s\" belongs to an invited client; get a certificate with "
                         "another common name",
                         name);
    if (!text_equal(record->id, id) || record->state != CLIENT_STATE__CLIENT_STATE_ACTIVE)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the certificate of \"%s\" has been revoked; " ASK_AGAIN, name);
    return 0;
}

/* The record follows whichever of a name's certificates lasts longest. */
static int
note_external(const struct certs_identity *identity, ClientRole role, struct error *error)
{
    const ClientRecord *known = client_get(identity->name);
    ClientRecord record = CLIENT_RECORD__INIT;

    if (known == NULL ? clients_check_room(error) < 0
                      : check_certificate(known, identity->name, "", error) < 0)
        return -1;
    if (known != NULL && known->expires_ms >= identity->expires_ms)
        return 0;

    struct transaction *transaction = transaction_begin();
    if (known != NULL) {
        record = *known;
    } else {
        log_info("client \"%s\" has connected for the first time", identity->name);
        record.name = identity->name;
        record.state = CLIENT_STATE__CLIENT_STATE_ACTIVE;
        record.created_ms = clock_wall_ms();
        record.workspace = DEFAULT_WORKSPACE;
        member_add(transaction, record.workspace, record.name, WORKSPACE_ROLE__WORKSPACE_ROLE_USER);
    }

    record.role = role;
    record.expires_ms = identity->expires_ms;
    client_put(transaction, &record);
    transaction_commit(transaction, NULL, NULL);
    return 0;
}

static int
identify_external(const struct certs_identity *identity, struct rpc_caller *caller,
                  struct error *error)
{
    bool is_admin = text_equal(identity->role, CERTS_ROLE_ADMIN);

    caller->role = is_admin ? ROLE_ADMIN : ROLE_USER;
    if (!text_equal(identity->name, CERTS_LOCAL_ADMIN))
        return note_external(
            identity, is_admin ? CLIENT_ROLE__CLIENT_ROLE_ADMIN : CLIENT_ROLE__CLIENT_ROLE_USER,
            error);

    /* It has no record, so that nobody can lock the gateway's own operator out. */
    if (!is_admin)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the name \"" CERTS_LOCAL_ADMIN "\" is for a certificate with OU=admin");
    return 0;
}

int
clients_identify(const struct certs_identity *identity, struct rpc_caller *caller,
                 struct error *error)
{
    const char *invitation = text_after(identity->role, CERTS_ROLE_INVITED);
    const char *id = text_after(identity->role, CERTS_ROLE_ENROLLED);

    if (bearer_check_other_name(identity->name, error) < 0)
        return -1;

    /* TLS looked only when the connection began. */
    if (clock_wall_ms() > identity->expires_ms)
        return error_set(error, ERROR_UNAUTHENTICATED, "the %s of \"%s\" has expired",
                         invitation != NULL ? "token" : "certificate", identity->name);
    if (invitation == NULL && id == NULL)
        return identify_external(identity, caller, error);

    const ClientRecord *record = client_get(identity->name);
    if (invitation != NULL) {
        caller->role = ROLE_INVITED;
        return check_invitation(record, invitation, error);
    }

    if (check_certificate(record, identity->name, id, error) < 0)
        return -1;
    caller->role = record->role == CLIENT_ROLE__CLIENT_ROLE_ADMIN ? ROLE_ADMIN : ROLE_USER;
    return 0;
}
