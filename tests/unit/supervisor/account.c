#include "supervisor/account.h"

#include "tests/unit/unit.h"

static const char users[] = "root:x:0:0:root:/root:/bin/sh\n"
                            "toor:x:0:0::/root:/bin/sh\n"
                            "node:x:1000:1000::/home/node:/bin/sh\n"
                            "operator:x:11:0::/root:/bin/sh\n"
                            "sandbox:x:998:997::/sandbox:/bin/bash\n";

static const char groups[] = "root:x:0:node\n"
                             "video:x:44:other,node\n"
                             "audio:x:29:nodes\n"
                             "sandbox:x:997:\n"
                             "node:x:1000:\n";

static struct arena arena;
static struct account account;
static struct error error;

/* What the request leaves out is empty, or the files above. */
static int
choose(struct account_request request)
{
    request.passwd_text = request.passwd_text != NULL ? request.passwd_text : users;
    request.group_text = request.group_text != NULL ? request.group_text : groups;
    request.image_user = request.image_user != NULL ? request.image_user : "";

    arena_free(&arena);
    return account_choose(&request, &arena, &account, &error);
}

static bool
chooses(struct account_request request, uid_t uid, gid_t gid)
{
    return choose(request) == 0 && account.uid == uid && account.gid == gid;
}

TEST(the_policy_beats_the_image_which_beats_the_default)
{
    CU_ASSERT(chooses((struct account_request){ 0 }, 998, 997));
    CU_ASSERT(chooses((struct account_request){ .image_user = "node" }, 1000, 1000));
    CU_ASSERT(chooses((struct account_request){ .image_user = "node:video" }, 1000, 44));
    CU_ASSERT(chooses((struct account_request){ .image_user = "node", .user = "77" }, 77, 77));
    CU_ASSERT(chooses((struct account_request){ .user = "node", .group = "audio" }, 1000, 29));
}

TEST(a_snapshots_former_user_yields_only_to_a_folder_or_another_name)
{
    struct account_request request = { .image_user = "node", .former_uid = 55, .former_gid = 66 };

    CU_ASSERT(chooses(request, 55, 66));
    request.user = request.group = "sandbox";
    CU_ASSERT(chooses(request, 55, 66));
    request.user = "node";
    CU_ASSERT(chooses(request, 1000, 997));
    request.user = "sandbox";
    request.own_uid = request.own_gid = 77;
    CU_ASSERT(chooses(request, 77, 77));
}

TEST(an_images_root_or_unknown_user_is_not_honoured)
{
    const char *const names[] = { "root", "0", "0:0", "toor", "ghost", ":", "4294967295", "-1" };

    for (size_t i = 0; i < COUNT(names); i++)
        CU_ASSERT(chooses((struct account_request){ .image_user = names[i] }, 998, 997));
}

TEST(nobody_is_given_roots_group)
{
    CU_ASSERT(chooses((struct account_request){ .image_user = "1001:0" }, 1001, 1001));
    CU_ASSERT(chooses((struct account_request){ .user = "operator" }, 11, 11));

    CU_ASSERT(chooses((struct account_request){ .user = "node" }, 1000, 1000));
    CU_ASSERT(account.n_groups == 1 && account.groups[0] == 44);
}

TEST(a_policy_that_names_root_or_a_stranger_is_refused)
{
    CU_ASSERT_EQUAL(choose((struct account_request){ .user = "toor" }), -1);
    ASSERT_CONTAINS(error.message, "run_as_user: \"toor\" is root");

    CU_ASSERT_EQUAL(choose((struct account_request){ .group = "0" }), -1);
    ASSERT_CONTAINS(error.message, "run_as_group: \"0\" is root");

    CU_ASSERT_EQUAL(choose((struct account_request){ .user = "ghost" }), -1);
    ASSERT_CONTAINS(error.message, "no user \"ghost\"");
}

TEST(an_image_with_no_users_gets_one)
{
    const struct account_request request = {
        .passwd_text = "", .group_text = "", .user = "sandbox", .group = "sandbox"
    };

    CU_ASSERT(chooses(request, 1000, 1000));
    ASSERT_TEXT(account.name, "sandbox");
    CU_ASSERT(!account.user_is_listed && !account.group_is_listed);
}

TEST(an_unprivileged_supervisor_can_only_be_itself)
{
    struct account_request request = { .own_uid = 1000, .own_gid = 1000, .image_user = "operator" };

    request.own_reason = "it is so";
    CU_ASSERT(chooses(request, 1000, 1000));

    request.user = request.group = "sandbox";
    CU_ASSERT(chooses(request, 1000, 1000));

    request.user = "operator";
    CU_ASSERT_EQUAL(choose(request), -1);
    ASSERT_CONTAINS(error.message, "only as sandbox (1000), not as \"operator\": it is so");
}

TEST(a_fixed_user_gets_none_of_the_images_groups)
{
    CU_ASSERT(chooses((struct account_request){ .own_uid = 1000, .own_gid = 1000 }, 1000, 1000));
    ASSERT_TEXT(account.name, "node");
    CU_ASSERT_EQUAL(account.n_groups, 0);
}

TEST(untidy_files_read_like_clean_ones)
{
    const struct account_request request = {
        .passwd_text = "#app:x:7:7::/:\r\n\r\nbroken\r\n:x:5:5::/:\r\napp:x:5:6::/home/app\r\n",
        .user = "5",
    };

    CU_ASSERT(chooses(request, 5, 6));
    ASSERT_TEXT(account.name, "app");
    ASSERT_TEXT(account.home, "/home/app");
}
