#include <sqlite3.h>

#include "base/file.h"
#include "tests/unit/store/store.h"

static const char *
path(void)
{
    return arena_printf(&arena, "%s/gateway.db", unit_folder());
}

const char *
empty_place(void)
{
    return path();
}

TEST(a_newer_releases_database_is_refused_untouched)
{
    cleanup_buffer struct buffer before = { 0 };
    cleanup_buffer struct buffer after = { 0 };
    sqlite3 *newer;

    CU_ASSERT_FATAL(sqlite3_open(path(), &newer) == SQLITE_OK);
    sqlite3_exec(newer, "CREATE TABLE t (x); PRAGMA user_version = 9999", NULL, NULL, NULL);
    sqlite3_close(newer);

    file_read(AT_FDCWD, path(), MIB, &before, &error);
    CU_ASSERT_PTR_NULL(database_open(path(), NULL, &error));
    ASSERT_CONTAINS(error.message, "a newer release wrote it");
    file_read(AT_FDCWD, path(), MIB, &after, &error);
    CU_ASSERT(before.size == after.size && memcmp(before.data, after.data, after.size) == 0);
}

TEST(a_database_serves_one_gateway_at_a_time)
{
    start(path());
    CU_ASSERT_PTR_NULL(database_open(path(), NULL, &error));
    ASSERT_CONTAINS(error.message, "another gateway is using it");
    store_close();
}
