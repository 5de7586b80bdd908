#include "certs/bundle.h"

#include "base/file.h"
#include "base/text.h"
#include "certs/own.h"

void
bundle_free(struct bundle *bundle)
{
    credential_free(&bundle->authority);
    credential_free(&bundle->server);
    credential_free(&bundle->client);
}

static struct own_files
files_of(struct arena *arena, const char *folder, const char *stem)
{
    return (struct own_files){
        .chain = arena_printf(arena, "%s/%s.crt", folder, stem),
        .key = arena_printf(arena, "%s/%s.key", folder, stem),
    };
}

static void
keep_earlier_hosts(struct strings *hosts, struct arena *arena, const char *path)
{
    cleanup_credential struct credential earlier = { 0 };
    struct error ignored;

    if (credential_read(&earlier, path, NULL, &ignored) < 0)
        return;

    struct strings names = certificate_hosts(credential_leaf(&earlier), arena);
    for (size_t i = 0; i < names.count; i++) {
        if (!strings_contain(hosts, names.items[i]))
            strings_add(hosts, arena, names.items[i]);
    }
}

int
bundle_prepare(struct bundle *bundle, const char *folder, const struct strings *hosts,
               int64_t lifetime_ms, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct certificate_profile server = own_server_profile(lifetime_ms);
    struct certificate_profile client = own_admin_profile(lifetime_ms);
    const struct credential *authority = &bundle->authority;

    if (own_list_hosts(&server.hosts, &arena, hosts, error) < 0)
        return -1;

    if (folder == NULL) {
        if (own_make_authority(&bundle->authority, error) < 0 ||
            issue_credential(&bundle->server, &server, authority, error) < 0)
            return -1;
        return issue_credential(&bundle->client, &client, authority, error);
    }

    cleanup_fd int lock = own_lock(folder, error);
    if (lock < 0 || file_make_folders(lock, "server", 0700, error) < 0 ||
        file_make_folders(lock, "client", 0700, error) < 0 ||
        own_authority(&bundle->authority, files_of(&arena, folder, "ca"), error) < 0)
        return -1;

    struct own_files server_files = files_of(&arena, folder, "server/tls");
    keep_earlier_hosts(&server.hosts, &arena, server_files.chain);
    if (own_leaf(&bundle->server, server_files, &server, authority, error) < 0)
        return -1;
    return own_leaf(&bundle->client, files_of(&arena, folder, "client/tls"), &client, authority,
                    error);
}
