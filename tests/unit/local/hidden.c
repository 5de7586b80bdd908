#include "drivers/local/hidden.h"

#include "base/text.h"
#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

static const char *
covers(const char *path, const char *home)
{
    struct strings private_paths = { 0 };

    strings_add(&private_paths, &test_arena, path);

    struct strings hidden = hidden_paths(&test_arena, &private_paths, home);
    return text_join(&test_arena, hidden.items, hidden.count, " ");
}

TEST(what_is_out_of_sight_needs_no_cover)
{
    ASSERT_TEXT(covers(unit_folder(), unit_folder()), "");
    ASSERT_TEXT(covers("/no/such/path", NULL), "");
}

TEST(a_folder_is_covered_where_it_really_is)
{
    CU_ASSERT(symlink("/usr/include/linux", tree_path("link")) == 0);
    ASSERT_TEXT(covers(tree_path("link"), NULL), "/usr/include/linux");
}

TEST(a_file_is_covered_with_its_folder_unless_that_is_shared)
{
    ASSERT_TEXT(covers("/usr/include/linux/fs.h", NULL), "/usr/include/linux");
    ASSERT_TEXT(covers("/usr/include/linux/not/yet", NULL), "/usr/include/linux");
    ASSERT_TEXT(covers("/usr/include/stdio.h", NULL), "/usr/include/stdio.h");
}

TEST(a_home_is_covered_unless_it_is_a_shared_folder)
{
    ASSERT_TEXT(covers("/", "/usr/include/linux"), "/usr/include/linux");
    ASSERT_TEXT(covers("/", "/usr/bin"), "");
}
