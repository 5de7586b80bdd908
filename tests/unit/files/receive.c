#include "files/receive.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "files/send.h"
#include "tests/unit/unit.h"

static struct error error;

static bool
note_failures(void *context, const FileBatch *batch)
{
    for (size_t i = 0; i < batch->n_entries; i++) {
        if (!text_empty(batch->entries[i]->error))
            buffer_printf(context, "%s ", batch->entries[i]->error);
    }
    return true;
}

static size_t
count_names(struct arena *arena, const char *folder)
{
    struct strings names = { 0 };

    CU_ASSERT(file_list(AT_FDCWD, folder, arena, &names, &error) == 0);
    return names.count;
}

static const char *
random_path(struct arena *arena)
{
    static const char *const names[] = { "a", "a", "a", "b", "b", "secret", "..", ".", "" };
    const char *path = names[unit_random(COUNT(names))];

    for (uint64_t more = unit_random(3); more > 0; more--)
        path = arena_printf(arena, "%s/%s", path, names[unit_random(COUNT(names))]);
    return path;
}

static FileEntry
hostile_entry(struct arena *arena, const char *top)
{
    const char *const targets[] = { top, "..", "../secret", "../..", "../../secret", "../new" };
    FileEntry entry = FILE_ENTRY__INIT;

    /* An absolute path too lies in the test's folder, in case it is taken at its word. */
    entry.path = random_path(arena);
    if (entry.path[0] == '/')
        entry.path = arena_printf(arena, "%s%s", top, entry.path);

    entry.kind = (FileEntry__Kind)unit_random(FILE_ENTRY__KIND__OTHER + 2);
    entry.link_target = targets[unit_random(COUNT(targets))];
    entry.optional_mode_case = FILE_ENTRY__OPTIONAL_MODE_MODE;
    entry.mode = ACCESSPERMS;
    entry.modified_ns = -1;
    entry.data = (ProtobufCBinaryData){ 1, (uint8_t *)"x" };
    entry.more = unit_random(4) == 0;
    entry.error = unit_random(10) == 0 ? "io_error" : "";
    return entry;
}

TEST(no_run_of_entries_changes_anything_outside_the_root)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer noted = { 0 };
    cleanup_batcher struct batcher failures = { .emit = note_failures, .context = &noted };
    const char *top = arena_printf(&arena, "%s/1/2/3", unit_folder());
    const char *root = arena_printf(&arena, "%s/root", top);
    const char *secret = arena_printf(&arena, "%s/secret", top);
    size_t made = 0;
    struct stat status;

    CU_ASSERT_FATAL(file_make_folders(AT_FDCWD, top, S_IRWXU, &error) == 0);
    CU_ASSERT_FATAL(file_replace(secret, "kept", 4, S_IRUSR | S_IWUSR, &error) == 0);

    for (int round = 0; round < 100; round++) {
        struct receiver *receiver = receiver_open(root, &failures);

        for (int i = 0; i < 30; i++) {
            FileEntry entry = hostile_entry(&arena, top);

            receiver_take(receiver, &entry);
        }
        receiver_close(receiver);
        made += count_names(&arena, root);
        CU_ASSERT(file_remove_tree(AT_FDCWD, root, &error) == 0);
    }

    CU_ASSERT(made > 100 && count_names(&arena, top) == 1);
    ASSERT_TEXT(file_read_text(AT_FDCWD, secret, KIB, &arena, &error), "kept");
    CU_ASSERT(stat(secret, &status) == 0 && (status.st_mode & S_IRWXO) == 0);
    CU_ASSERT(stat(top, &status) == 0 && (status.st_mode & S_IRWXO) == 0);
}

TEST(a_file_that_does_not_fit_leaves_the_old_one)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer noted = { 0 };
    cleanup_batcher struct batcher failures = { .emit = note_failures, .context = &noted };
    const char *folder = unit_folder();
    struct receiver *receiver = receiver_open(NULL, &failures);
    FileEntry entry = FILE_ENTRY__INIT;
    struct rlimit usual;

    entry.path = arena_printf(&arena, "%s/f", folder);
    entry.data = (ProtobufCBinaryData){ 3, (uint8_t *)"new" };
    CU_ASSERT_FATAL(file_replace(entry.path, "old", 3, S_IRUSR | S_IWUSR, &error) == 0);

    getrlimit(RLIMIT_FSIZE, &usual);
    (void)signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, usual.rlim_max });
    for (int left = 3; left >= 0; left--) {
        entry.more = left > 0;
        receiver_take(receiver, &entry);
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    receiver_close(receiver);
    batcher_flush(&failures);

    ASSERT_TEXT(buffer_text(&noted), "no_space ");
    ASSERT_TEXT(file_read_text(AT_FDCWD, entry.path, KIB, &arena, &error), "old");
    CU_ASSERT(count_names(&arena, folder) == 1);
}

TEST(a_tree_that_is_too_deep_fails_only_there)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer noted = { 0 };
    cleanup_buffer struct buffer path = { 0 };
    cleanup_batcher struct batcher batcher = { .emit = note_failures, .context = &noted };
    const char *root = unit_folder();
    struct receiver *receiver = receiver_open(root, &batcher);
    FileEntry entry = FILE_ENTRY__INIT;

    for (int depth = 0; depth <= BATCH_MAX_DEPTH; depth++)
        buffer_append_text(&path, "d/");
    entry.path = arena_printf(&arena, "%sf", buffer_text(&path));
    receiver_take(receiver, &entry);
    receiver_close(receiver);

    send_tree(&batcher, root, "", NULL);
    batcher_flush(&batcher);
    ASSERT_TEXT(buffer_text(&noted), "invalid_path invalid_path ");
}
