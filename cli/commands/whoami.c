#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

static int
run_whoami(struct context *context, struct error *error)
{
    const GetCurrentUserRequest request = GET_CURRENT_USER_REQUEST__INIT;
    const GetCurrentUserResponse *user = context_call(
        context, OPENSHELL(GetCurrentUser, get_current_user_response), &request, error);

    if (user == NULL)
        return -1;

    if (context->format != FORMAT_TABLE) {
        json_t *document = json_object();

        document_put_text(document, "subject", user->subject);
        document_put_text(document, "display_name",
                          text_empty(user->display_name) ? NULL : user->display_name);
        document_put_texts(document, "roles", user->roles, user->n_roles);
        document_put_texts(document, "scopes", user->scopes, user->n_scopes);
        document_put_text(document, "identity_provider", user->identity_provider);
        return document_print(document, context->format, stdout, error);
    }

    output_heading("Current User");
    output_field("Subject", STYLE_PLAIN, "%s", user->subject);
    if (!text_empty(user->display_name))
        output_field("Name", STYLE_PLAIN, "%s", user->display_name);
    output_field("Provider", STYLE_PLAIN, "%s", user->identity_provider);
    output_field("Roles", STYLE_PLAIN, "%s",
                 text_join(&context->arena, user->roles, user->n_roles, ", "));
    if (user->n_scopes > 0)
        output_field("Scopes", STYLE_PLAIN, "%s",
                     text_join(&context->arena, user->scopes, user->n_scopes, ", "));
    output_field("Workspace", STYLE_PLAIN, "%s", context_workspace(context));
    return 0;
}

const struct command whoami_command = {
    .name = "whoami",
    .summary = "Show who the gateway takes you for",
    .examples = TEXTS("whoami", "whoami --output json"),
    .has_output = true,
    .run = run_whoami,
};
