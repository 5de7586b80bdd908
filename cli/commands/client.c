#include "base/host.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/renewal.h"

static const struct {
    const char *name;
    enum style style;
} states[] = {
    [CLIENT_STATE__CLIENT_STATE_UNSPECIFIED] = { "unknown", STYLE_PLAIN },
    [CLIENT_STATE__CLIENT_STATE_INVITED] = { "invited", STYLE_BUSY },
    [CLIENT_STATE__CLIENT_STATE_ACTIVE] = { "active", STYLE_GOOD },
    [CLIENT_STATE__CLIENT_STATE_REVOKED] = { "revoked", STYLE_BAD },
    [CLIENT_STATE__CLIENT_STATE_EXPIRED] = { "expired", STYLE_BAD },
};

static size_t
state_of(const ClientInfo *client)
{
    return (size_t)client->state < COUNT(states) ? (size_t)client->state : 0;
}

static const char *
role_of(const ClientInfo *client)
{
    return client->role == CLIENT_ROLE__CLIENT_ROLE_ADMIN ? "admin" : "user";
}

static void
put_limit(json_t *document, const char *key, uint32_t limit)
{
    json_object_set_new(document, key, limit == 0 ? json_null() : json_integer(limit));
}

static json_t *
client_document(struct context *context, const void *item)
{
    const ClientInfo *client = item;
    const ClientLimits *limits = client->limits;
    json_t *document = json_object();

    document_put_text(document, "name", client->name);
    document_put_text(document, "role", role_of(client));
    document_put_text(document, "state", states[state_of(client)].name);
    document_put_texts(document, "workspaces", client->workspaces, client->n_workspaces);
    document_put_text(document, "created_at", output_time(&context->arena, client->created_time));
    document_put_text(document, "expires_at",
                      output_time(&context->arena, client->expiration_time));
    json_object_set_new(document, "external", json_boolean(client->external));
    put_limit(document, "max_sandboxes", limits == NULL ? 0 : limits->max_sandboxes);
    put_limit(document, "rate_limit", limits == NULL ? 0 : limits->rate_limit_requests);
    return document;
}

static void
client_row(struct grid *grid, const void *item)
{
    const ClientInfo *client = item;

    grid_add(grid, STYLE_PLAIN, client->name);
    grid_add(grid, STYLE_PLAIN, role_of(client));
    grid_add(grid, states[state_of(client)].style, states[state_of(client)].name);
    grid_add(grid, STYLE_PLAIN, output_time(grid->arena, client->expiration_time));
    grid_add(grid, STYLE_PLAIN,
             text_join(grid->arena, client->workspaces, client->n_workspaces, ", "));
}

static int
run_list(struct context *context, struct error *error)
{
    ListClientsRequest request = LIST_CLIENTS_REQUEST__INIT;
    const struct listing listing = {
        .method = CLIENTS(ListClients, list_clients_response),
        .titles = "NAME,ROLE,STATE,EXPIRES,WORKSPACES",
        .none = "No clients found. Invite one with: openshell client invite NAME",
        .row = client_row,
        .document = client_document,
    };

    return listing_print(context, &listing, &request.base, error);
}

/* Without --endpoint, an address that works from this other machine beats the gateway's guess. */
static int
choose_endpoint(struct context *context, InviteClientRequest *request, struct error *error)
{
    const struct registration *gateway = context_gateway(context, error);
    const char *url = options_get(&context->options, "endpoint");
    struct endpoint endpoint;

    if (gateway == NULL || endpoint_parse(url ? url : gateway->endpoint, &endpoint, error) < 0)
        return -1;

    if (url != NULL || (gateway->is_remote && !host_is_loopback(endpoint.host))) {
        request->host = arena_strdup(&context->arena, endpoint.host);
        request->port = endpoint.port;
    }
    return 0;
}

static int
read_invitation(struct context *context, InviteClientRequest *request, struct error *error)
{
    const char *role = options_get(&context->options, "role");
    const char *ttl = options_get(&context->options, "ttl");
    uint64_t ttl_ms = 0, sandboxes = 0, calls = 0;

    if (role != NULL && !text_equal(role, "user") && !text_equal(role, "admin"))
        return context_misuse(context, error, "--role: \"%s\" is not one of: user, admin", role);
    if (ttl != NULL && number_parse_duration(ttl, &ttl_ms, error) < 0)
        return context_misuse(context, error, "--ttl: %s", error->message);
    if (context_number(context, "max-sandboxes", 1, UINT32_MAX, &sandboxes, error) < 0 ||
        context_number(context, "rate-limit", 1, UINT32_MAX, &calls, error) < 0)
        return -1;

    request->name = context_operand(context, 0);
    request->workspace = context_workspace(context);
    if (role != NULL && text_equal(role, "admin"))
        request->role = CLIENT_ROLE__CLIENT_ROLE_ADMIN;
    if (ttl != NULL)
        request->ttl = duration_from_ms(&context->arena, (int64_t)MIN(ttl_ms, INT64_MAX));

    request->limits = wire_new(&context->arena, &client_limits__descriptor);
    request->limits->max_sandboxes = (uint32_t)sandboxes;
    request->limits->rate_limit_requests = (uint32_t)calls;
    return choose_endpoint(context, request, error);
}

static int
run_invite(struct context *context, struct error *error)
{
    InviteClientRequest request = INVITE_CLIENT_REQUEST__INIT;
    const InviteClientResponse *response;

    if (read_invitation(context, &request, error) < 0 ||
        (response = context_call(context, CLIENTS(InviteClient, invite_client_response), &request,
                                 error)) == NULL)
        return -1;

    output_line(stdout, STYLE_PLAIN, "%s", response->token);
    (void)fflush(stdout);
    output_done(stderr, "Invited %s to %s; the token works once, until %s UTC", request.name,
                response->endpoint,
                output_time(&context->arena,
                            response->client == NULL ? NULL : response->client->expiration_time));
    output_line(stderr, STYLE_PLAIN, "On its machine, run: %s gateway join TOKEN",
                output_program());
    if (!text_empty(response->warning))
        output_warning("%s", response->warning);
    return 0;
}

static int
run_revoke(struct context *context, struct error *error)
{
    RevokeClientRequest request = REVOKE_CLIENT_REQUEST__INIT;

    request.name = context_operand(context, 0);
    if (context_call(context, CLIENTS(RevokeClient, client_info), &request, error) == NULL)
        return -1;

    output_done(stdout, "Revoked client %s", request.name);
    return 0;
}

static int
run_renew(struct context *context, struct error *error)
{
    const ClientInfo *client = renewal_run(context, error);

    if (client == NULL)
        return -1;

    output_done(stdout, "Renewed the certificate of %s until %s UTC", client->name,
                output_time(&context->arena, client->expiration_time));
    return 0;
}

static const struct flag invite_flags[] = {
    { "role", 0, "user|admin", NULL, "What it may do [default: user]" },
    { "ttl", 0, "DURATION", NULL, "How long the token works [default: 15m]" },
    { "endpoint", 0, "URL", NULL, "Where the other machine finds the gateway" },
    { "max-sandboxes", 0, "N", NULL, "Its quota, in place of the gateway's default" },
    { "rate-limit", 0, "N", NULL, "Its calls in each of the gateway's windows, likewise" },
    { 0 },
};

static const struct command invite_command = {
    .name = "invite",
    .summary = "Print a token with which another machine can join, once",
    .details = "The client becomes a member of the workspace that --workspace names.\n",
    .examples = TEXTS("client invite build-agent",
                      "client invite ops --role admin --endpoint https://gw.example.com:17670"),
    .operands = "NAME",
    .flags = invite_flags,
    .run = run_invite,
};

static const struct command list_command = {
    .name = "list",
    .summary = "List the clients and the open invitations",
    .examples = TEXTS("client list", "client list --output json"),
    .flags = listing_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command revoke_command = {
    .name = "revoke",
    .summary = "Shut a client out for good, and end its open calls",
    .details = "Its sandboxes stay. An unused token is revoked in the same way.\n",
    .examples = TEXTS("client revoke build-agent"),
    .operands = "NAME",
    .run = run_revoke,
};

static const struct command renew_command = {
    .name = "renew",
    .summary = "Renew this machine's certificate now",
    .details = "Any command does so once the certificate is past half its life.\n",
    .examples = TEXTS("client renew"),
    .run = run_renew,
};

const struct command client_command = {
    .name = "client",
    .summary = "Invite, list and revoke the gateway's clients",
    .examples = TEXTS("client invite build-agent", "client revoke build-agent"),
    .children = (const struct command *const[]){ &invite_command, &list_command, &revoke_command,
                                                 &renew_command, NULL },
};
