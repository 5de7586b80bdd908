#include "drivers/kubernetes/kubeconfig.h"

#include "base/file.h"
#include "base/text.h"
#include "tests/unit/unit.h"

#define CONTEXT            \
    "current-context: c\n" \
    "contexts: [{name: c, context: {cluster: k, user: u, namespace: agents}}]\n"
#define CLUSTER "clusters: [{name: k, cluster: {server: 'https://k.test'}}]\n"

static struct kubeconfig config;
static struct error error;

static int
read_text(struct arena *arena, const char *text)
{
    const struct yaml_node *file =
        yaml_tree_parse(arena, "/etc/k/config", text, strlen(text), &error);

    return file == NULL ? -1 : kubeconfig_read(&config, arena, &file, 1, &error);
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const lines[] = {
        "# mine",
        "current-context: \"c\"",
        "contexts:",
        "- {name: other, context: {cluster: none}}",
        "- name: c",
        "  context: {cluster: k, user: u, namespace: 007}",
        "clusters:",
        "- name: k",
        "  cluster: {server: 'https://k.test:6443/', certificate-authority-data: UEVN}",
        "users:",
        "- name: u",
        "  user: {client-key: keys/u.key, client-certificate: /u.crt, exec: null, as: ''}",
    };

    for (int style = 0; style < 4; style++) {
        cleanup_arena struct arena arena = { 0 };
        const char *text = text_join(&arena, lines, COUNT(lines), style & 1 ? "\r\n" : "\n");

        CU_ASSERT_FATAL(
            read_text(&arena,
                      arena_printf(&arena, "%s%s", style & 2 ? BYTE_ORDER_MARK : "", text)) == 0);
        ASSERT_TEXT(config.server, "https://k.test:6443");
        ASSERT_TEXT(config.namespace, "007");
        ASSERT_TEXT(config.authority.text, "PEM");
        ASSERT_TEXT(config.key.path, "/etc/k/keys/u.key");
        ASSERT_TEXT(config.certificate.path, "/u.crt");
    }
}

TEST(a_server_is_taken_apart)
{
    static const char *const cases[][4] = {
        { "https://K.test", "k.test", "443", "" },
        { "k.test:6443", "k.test", "6443", "" },
        { "http://127.0.0.1", "127.0.0.1", "80", "" },
        { "https://[fd00::1]", "fd00::1", "443", "" },
        { "https://[fd00::1]:8443/k8s/clusters/c//", "fd00::1", "8443", "/k8s/clusters/c" },
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *text = arena_printf(&arena,
                                        CONTEXT "users: [{name: u, user: {}}]\n"
                                                "clusters: [{name: k, cluster: {server: '%s'}}]",
                                        cases[i][0]);

        CU_ASSERT_FATAL(read_text(&arena, text) == 0);
        ASSERT_TEXT(config.host, cases[i][1]);
        ASSERT_TEXT(config.port, cases[i][2]);
        ASSERT_TEXT(config.prefix, cases[i][3]);
    }
}

TEST(a_fault_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        { "", "no current-context is given" },
        { "current-context: gone", "config:1: current-context: there is no context \"gone\"" },
        { CONTEXT CLUSTER, "there is no user \"u\"" },
        { CONTEXT "clusters: [{name: k, cluster: {server: 'https://a b'}}]", "config:3: " },
        { CONTEXT CLUSTER "users: [{name: u, user: {as: root}}]", "as: not supported" },
        { CONTEXT CLUSTER "users: [{name: u, user: {auth-provider: {name: oidc}}}]",
          "not supported" },
        { CONTEXT CLUSTER "users: [{name: u, user: {client-key-data: '*'}}]", "not base64" },
        { CONTEXT CLUSTER "users: [{name: u, user: {exec: {command: aws}}}]", "apiVersion" },
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT(read_text(&arena, cases[i][0]) < 0);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}

TEST(among_several_files_the_first_to_have_a_name_wins)
{
    static const char first[] = CLUSTER;
    static const char second[] = CONTEXT "clusters: [{name: k, cluster: {server: other.test}}]\n"
                                         "users: [{name: u, user: {tokenFile: token}}]";
    cleanup_arena struct arena arena = { 0 };
    const char *folder = unit_folder();

    CU_ASSERT(file_replace(arena_printf(&arena, "%s/1", folder), first, strlen(first), 0600,
                           &error) == 0);
    CU_ASSERT(file_replace(arena_printf(&arena, "%s/2", folder), second, strlen(second), 0600,
                           &error) == 0);
    unsetenv("KUBERNETES_SERVICE_HOST");
    setenv("KUBECONFIG", arena_printf(&arena, "%s/0::%s/1:%s/2", folder, folder, folder), 1);

    CU_ASSERT_FATAL(kubeconfig_load(&config, &arena, NULL, &error) == 0);
    ASSERT_TEXT(config.host, "k.test");
    ASSERT_TEXT(config.token.path, arena_printf(&arena, "%s/token", folder));
}
