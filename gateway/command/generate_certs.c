/* `openshell-gateway generate-certs`. */
#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "base/text.h"
#include "certs/bundle.h"
#include "config/folders.h"
#include "gateway/command/subcommand.h"

#define LIFETIME_MS (730 * CERTS_DAY_MS)
#define MAX_PEM_SIZE MIB

static const struct flag flags[] = {
    { "output-dir", 0, "FOLDER", NULL, "Where the files go" },
    { "server-san", 0, "NAME,...", NULL, "More names or addresses for the server's certificate" },
    { "dry-run", 0, NULL, NULL, "Print new certificates and keys, and write nothing" },
    { 0 },
};

static void
print_credential(const char *title, const struct credential *credential, struct arena *arena)
{
    printf("# %s\n%s%s", title, credential_chain_pem(credential, arena),
           credential_key_pem(credential, arena));
}

/* Where `gateway add` looks for a local gateway's files. Those of another CA are not touched. */
static int
copy_for_clients(const struct bundle *bundle, struct arena *arena, struct error *error)
{
    const char *config = folders_config(arena, error);

    if (config == NULL)
        return -1;

    const char *folder = arena_printf(arena, "%s/gateways/openshell/mtls", config);
    const char *files[][2] = {
        { arena_printf(arena, "%s/ca.crt", folder),
          credential_chain_pem(&bundle->authority, arena) },
        { arena_printf(arena, "%s/tls.key", folder), credential_key_pem(&bundle->client, arena) },
        { arena_printf(arena, "%s/tls.crt", folder), credential_chain_pem(&bundle->client, arena) },
    };

    const char *present = file_read_text(AT_FDCWD, files[0][0], MAX_PEM_SIZE, arena, error);
    if (present != NULL && !text_equal(present, files[0][1]))
        return error_set(error, ERROR_ALREADY_EXISTS, "%s has another CA's", folder);
    if (file_make_folders(AT_FDCWD, folder, 0700, error) < 0)
        return -1;

    for (size_t i = 0; i < COUNT(files); i++) {
        if (file_replace(files[i][0], files[i][1], strlen(files[i][1]), 0600, error) < 0)
            return -1;
    }
    return 0;
}

static int
generate(const struct options *options, struct arena *arena, struct error *error)
{
    cleanup_bundle struct bundle bundle = { 0 };
    bool dry = options_has(options, "dry-run");
    const char *folder = dry ? NULL : options_get(options, "output-dir");
    struct strings lists = options_all(options, arena, "server-san");
    struct strings hosts = text_split(arena, text_join(arena, lists.items, lists.count, ","), ',');

    if (options->operands.count > 0 || (!dry && text_empty(folder)))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "say where the files go with --output-dir FOLDER");
    if (bundle_prepare(&bundle, folder, &hosts, LIFETIME_MS, error) < 0)
        return -1;

    if (dry) {
        print_credential("CA", &bundle.authority, arena);
        print_credential("Server", &bundle.server, arena);
        print_credential("Client", &bundle.client, arena);
        return 0;
    }

    if (copy_for_clients(&bundle, arena, error) < 0)
        log_warn("the client's files were not copied for this user's CLI: %s", error->message);
    log_info("start the gateway with --tls-cert %s/server/tls.crt --tls-key %s/server/tls.key "
             "--tls-client-ca %s/ca.crt",
             folder, folder, folder);
    return 0;
}

const struct subcommand generate_certs_command = {
    .name = "generate-certs",
    .description =
        "Makes a CA, a server's certificate and an administrator's, for use with --tls-cert,\n"
        "--tls-key and --tls-client-ca. A later run keeps the CA, adds names and renews.\n"
        "A gateway that is started without those flags makes its own.\n",
    .usage = "[FLAGS]",
    .example = "--output-dir tls --server-san gw.example.com",
    .flags = flags,
    .run = generate,
};
