/* `gateway login` and `gateway logout`. */
#include "base/text.h"
#include "cli/bearer.h"
#include "cli/command.h"
#include "cli/output.h"

static const char *
find_gateway(struct context *context, struct error *error)
{
    const char *name = context_operand(context, 0);

    if (name != NULL ? registry_find(&context->arena, name, &context->gateway, error) < 0
                     : context_gateway(context, error) == NULL)
        return NULL;
    if (registry_has_login(&context->gateway))
        return context->gateway.name;

    error_set(error, ERROR_FAILED_PRECONDITION,
              "gateway '%s' has no login: it knows you by your client certificate\n"
              "Register one that has with: %s gateway add ENDPOINT --oidc-issuer URL",
              context->gateway.name, output_program());
    return NULL;
}

static int
run_login(struct context *context, struct error *error)
{
    const GetCurrentUserRequest request = GET_CURRENT_USER_REQUEST__INIT;
    const char *name = find_gateway(context, error);

    if (name == NULL || bearer_log_in(name, error) < 0)
        return -1;

    /* Only the gateway can say whether it takes the token. */
    const GetCurrentUserResponse *user = context_call(
        context, OPENSHELL(GetCurrentUser, get_current_user_response), &request, error);
    if (user == NULL)
        output_warning("the login is saved, but: %s", error->message);
    else
        output_done(stderr, "Authenticated to gateway '%s' as %s", name,
                    text_empty(user->display_name) ? user->subject : user->display_name);
    return 0;
}

static int
run_logout(struct context *context, struct error *error)
{
    const char *name = find_gateway(context, error);

    if (name == NULL || login_forget(name, error) < 0)
        return -1;
    output_done(stderr, "Logged out of gateway '%s'", name);
    return 0;
}

const struct command login_command = {
    .name = "login",
    .summary = "Log in through a gateway's OpenID provider",
    .details = "It opens a browser. With OPENSHELL_NO_BROWSER=1 it shows a code to enter on any\n"
               "machine. With OPENSHELL_OIDC_CLIENT_SECRET it logs in as the client itself.\n",
    .examples = TEXTS("gateway login production"),
    .operands = "[GATEWAY]",
    .run = run_login,
};

const struct command logout_command = {
    .name = "logout",
    .summary = "Forget the tokens of a login",
    .examples = TEXTS("gateway logout production"),
    .operands = "[GATEWAY]",
    .run = run_logout,
};
