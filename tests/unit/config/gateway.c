#include "config/gateway.h"
#include "base/file.h"
#include "base/text.h"
#include "config/settings.h"
#include "tests/unit/unit.h"

static struct arena arena;
static struct gateway_config config;
static struct error error;
static const char *folder;

static void
start(void)
{
    arena_free(&arena);
    folder = arena_strdup(&arena, unit_folder());
    setenv("XDG_STATE_HOME", "/state", 1);
    unsetenv("OPENSHELL_GATEWAY_CONFIG");
    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++)
        unsetenv(setting->flag.variable);
}

/* `file` is the text of a configuration file, or NULL. */
static int
load(const char *flags, const char *file)
{
    struct strings words = text_split(&arena, flags, ' ');
    const char *path = arena_printf(&arena, "%s/g.yaml", folder);

    if (file != NULL) {
        CU_ASSERT_EQUAL(file_replace(path, file, strlen(file), 0600, &error), 0);
        strings_add(&words, &arena, "--config");
        strings_add(&words, &arena, path);
    }
    return gateway_config_load(&config, &arena, (int)words.count, (char *const *)words.items,
                               &error);
}

static void
expect_defaults(void)
{
    CU_ASSERT(config.port == 17670 && config.sandbox_max_processes == 2048);
    CU_ASSERT(config.log_level == LOG_LEVEL_INFO && config.default_dialect == CONFIG_DIALECT_0_1);
    CU_ASSERT(config.drivers.count == 1 && config.image_pull_policy == CONFIG_PULL_MISSING);
    ASSERT_TEXT(config.drivers.items[0], "local");
    ASSERT_TEXT(config.name, "nacre");
    ASSERT_TEXT(config.bind_address, "127.0.0.1");
    ASSERT_TEXT(config.db_url, "sqlite:/state/openshell/nacre/gateway.db");
}

TEST(the_example_file_holds_the_defaults_and_shows_every_key)
{
    cleanup_buffer struct buffer example = { 0 };

    start();
    CU_ASSERT_EQUAL_FATAL(load("", NULL), 0);
    expect_defaults();

    CU_ASSERT_EQUAL(file_read(AT_FDCWD, EXAMPLE_FILE, MIB, &example, &error), 0);
    CU_ASSERT_EQUAL_FATAL(load("", buffer_text(&example)), 0);
    expect_defaults();

    for (char *underscore; (underscore = strchr(buffer_text(&example), '_')) != NULL;)
        *underscore = '-';
    for (const struct setting *setting = gateway_settings; setting->flag.name; setting++)
        ASSERT_CONTAINS(buffer_text(&example), arena_printf(&arena, "%s: ", setting->flag.name));
}

TEST(a_flag_beats_a_variable_beats_the_file)
{
    static const char file[] = "port: 1\ndrivers: [a, b, c]\n";

    start();
    CU_ASSERT(load("", file) == 0 && config.port == 1 && config.drivers.count == 3);
    setenv("OPENSHELL_SERVER_PORT", "2", 1);
    setenv("OPENSHELL_DRIVERS", "b, a", 1);
    CU_ASSERT(load("", file) == 0 && config.port == 2 && config.drivers.count == 2);
    CU_ASSERT(load("--port 0 --drivers c", file) == 0 && config.port == 0);
    CU_ASSERT_EQUAL(config.drivers.count, 1);
}

TEST(only_the_files_paths_start_from_its_folder)
{
    start();
    CU_ASSERT_EQUAL_FATAL(load("--tls-key k", "tls_cert: c\ndb_url: sqlite://d.db\n"), 0);
    ASSERT_TEXT(config.tls_key, "k");
    ASSERT_TEXT(config.tls_cert, arena_printf(&arena, "%s/c", folder));
    ASSERT_TEXT(config.db_url, arena_printf(&arena, "sqlite:%s/d.db", folder));

    CU_ASSERT_EQUAL(load("--image-pull-policy IfNotPresent", "db_url: 'sqlite::memory:'"), 0);
    ASSERT_TEXT(config.db_url, "sqlite::memory:");
}

TEST(an_error_names_where_the_value_came_from)
{
    static const char *const cases[][3] = {
        { "--port 65536", NULL, "--port: \"65536\" is not a whole number" },
        { "--bind-address localhost", NULL, "--bind-address: \"localhost\" is not an IP" },
        { "--drivers a,a", NULL, "\"a\" is listed twice" },
        { "--drivers=", NULL, "--drivers: a value is empty" },
        { "--name ../x", NULL, "--name: \"../x\" cannot name a gateway" },
        { "--tls-cert c", NULL, "set --tls-key" },
        { "serve", NULL, "unexpected argument \"serve\"" },
        { "", "\nbind-address: x", "g.yaml:2: bind-address: unknown key; did you mean \"bind_a" },
        { "--port 1", "port: x", "g.yaml:1: port: \"x\"" },
        { "", "server_san:\n- a\n- b:80", "g.yaml:3: server_san[1]: \"b:80\"" },
        { "", "drivers: []", "g.yaml:1: drivers: list at least one" },
        { "", "- port", "g.yaml:1: expected a map" },
    };

    start();
    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_EQUAL(load(cases[i][0], cases[i][1]), -1);
        ASSERT_CONTAINS(error.message, cases[i][2]);
    }

    setenv("OPENSHELL_LOG_LEVEL", "loud", 1);
    CU_ASSERT_EQUAL(load("", NULL), -1);
    ASSERT_CONTAINS(error.message, "OPENSHELL_LOG_LEVEL: \"loud\"");
    CU_ASSERT(load("--help", NULL) == 0 && config.show_help);
}
