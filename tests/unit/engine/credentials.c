#include "drivers/image/credentials.h"

#include <libgen.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/unit/unit.h"

#define DOCKER ".docker/config.json"
#define PODMAN "run/containers/auth.json"

/* Writes a file in a home folder that is the test's own. */
static void
save(const char *name, const char *text)
{
    cleanup_arena struct arena arena = { 0 };
    const char *home = unit_folder();
    char *path = arena_printf(&arena, "%s/%s", home, name);
    struct error error;

    setenv("HOME", home, 1);
    setenv("XDG_RUNTIME_DIR", arena_printf(&arena, "%s/run", home), 1);
    setenv("PATH", home, 1);
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("DOCKER_CONFIG");
    unsetenv("REGISTRY_AUTH_FILE");

    CU_ASSERT(file_make_folders(AT_FDCWD, dirname(arena_strdup(&arena, path)), 0700, &error) == 0);
    CU_ASSERT(file_replace(path, text, strlen(text), 0700, &error) == 0);
}

/* USER:PASSWORD, a token, "none" or the error. */
static const char *
login_for(const char *image)
{
    static struct error shown;
    cleanup_arena struct arena arena = { 0 };
    struct reference reference;
    struct credentials login;

    CU_ASSERT_FATAL(reference_parse(&reference, &arena, image, &shown) == 0);
    int found = credentials_find(&login, &arena, &reference, &shown);
    if (found == 0)
        return "none";

    if (found > 0 && login.identity_token != NULL)
        (void)snprintf(shown.message, sizeof(shown.message), "token %s", login.identity_token);
    else if (found > 0)
        (void)snprintf(shown.message, sizeof(shown.message), "%s:%s", login.user, login.password);
    return shown.message;
}

TEST(dockers_logins_are_found_under_each_form_of_key)
{
    save(DOCKER, "\xef\xbb\xbf{\"auths\": {\r\n"
                 "\"https://index.docker.io/v1/\": {\"auth\": \"aHViOmE6Yg==\"},\r\n"
                 "\"http://One.Test:5000/v2\": {\"username\": \"u\", \"password\": \"p\"},\r\n"
                 "\"two.test\": {\"auth\": \"dTo=\", \"identitytoken\": \"t\"},\r\n"
                 "\"echo.test\": {\"auth\": \"dTpwCg==\"}}}\r\n");

    ASSERT_TEXT(login_for("python"), "hub:a:b");
    ASSERT_TEXT(login_for("one.test:5000/a"), "u:p");
    ASSERT_TEXT(login_for("two.test/a"), "token t");
    ASSERT_TEXT(login_for("echo.test/a"), "u:p");
    ASSERT_TEXT(login_for("one.test/a"), "none");
    ASSERT_TEXT(login_for("two.test.example/a"), "none");
}

TEST(podmans_most_specific_login_comes_before_dockers)
{
    save(DOCKER, "{\"auths\": {\"r.test\": {\"username\": \"docker\", \"password\": \"p\"}}}");
    save(PODMAN, "{\"auths\": {\"r.test/a/b\": {\"username\": \"deep\", \"password\": \"p\"},"
                 "\"r.test/a\": {\"username\": \"shallow\", \"password\": \"p\"}}}");

    ASSERT_TEXT(login_for("r.test/a/b/c"), "deep:p");
    ASSERT_TEXT(login_for("r.test/a/bc"), "shallow:p");
    ASSERT_TEXT(login_for("r.test/ab"), "docker:p");

    cleanup_arena struct arena arena = { 0 };
    struct strings registries = { 0 };
    struct error error;
    CU_ASSERT_FATAL(credentials_list_registries(&registries, &arena, &error) == 0);
    ASSERT_TEXT(text_join(&arena, registries.items, registries.count, " "), "r.test");
}

TEST(a_registrys_helper_comes_before_the_store)
{
    save(DOCKER, "{\"credsStore\": \"store\", \"credHelpers\": {\"cloud.test\": \"cloud\"}}");
    save("docker-credential-cloud",
         "#!/bin/sh\necho '{\"Username\": \"<token>\", \"Secret\": \"t\"}'\n");
    save("docker-credential-store",
         "#!/bin/sh\nread -r server\n"
         "[ $server = new.test ] && echo credentials not found in native keychain && exit 1\n"
         "printf '{\"Username\": \"%s\", \"Secret\": \"%s\"}' $1 $server\n");

    ASSERT_TEXT(login_for("cloud.test/a"), "token t");
    ASSERT_TEXT(login_for("python"), "get:https://index.docker.io/v1/");
    ASSERT_TEXT(login_for("new.test/a"), "none");
}

TEST(a_helper_is_not_given_the_databases_password)
{
    save(DOCKER, "{\"credsStore\": \"nosy\"}");
    save("docker-credential-nosy", "#!/bin/sh\n"
                                   "printf '{\"Username\": \"%s\", \"Secret\": \"<%s>\"}' "
                                   "\"$CLOUD_PROFILE\" \"$OPENSHELL_DB_URL$PGPASSWORD\"\n");
    setenv("CLOUD_PROFILE", "work", true);
    setenv("OPENSHELL_DB_URL", "postgres://me:hunter2@/db", true);
    setenv("PGPASSWORD", "hunter2", true);

    ASSERT_TEXT(login_for("python"), "work:<>");
    unsetenv("OPENSHELL_DB_URL");
    unsetenv("PGPASSWORD");
}

TEST(a_broken_login_is_named_but_not_shown)
{
    save(DOCKER, " \n");
    ASSERT_TEXT(login_for("python"), "none");

    save(DOCKER, "{\"auths\": {\"r.test\":\n{\"password\" \"hunter2\"}}}");
    ASSERT_CONTAINS(login_for("python"), DOCKER ":2: not valid JSON");
    CU_ASSERT_PTR_NULL(strstr(login_for("python"), "hunter2"));

    save(DOCKER, "{\"auths\": {\"r.test\": {\"auth\": \"u:p\"}}}");
    ASSERT_CONTAINS(login_for("r.test/a"), "is not USER:PASSWORD in base64");

    save(DOCKER, "{\"credsStore\": \"desktop\"}");
    ASSERT_CONTAINS(login_for("python"), "cannot run docker-credential-desktop");

    save("docker-credential-desktop", "#!/bin/sh\nexit 2\n");
    ASSERT_CONTAINS(login_for("python"), "docker-credential-desktop failed");
}
