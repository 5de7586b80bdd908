#include "cli/copy/tally.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/output.h"

#define MAX_FAILURES_SHOWN 20

static const char *
size_text(struct arena *arena, uint64_t bytes)
{
    static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
    double amount = (double)bytes / KIB;
    size_t unit = 0;

    if (bytes < KIB)
        return arena_printf(arena, "%" PRIu64 " B", bytes);
    for (; amount >= KIB && unit < COUNT(units) - 1; unit++)
        amount /= KIB;
    return arena_printf(arena, "%.1f %s", amount, units[unit]);
}

static const char *
sums_text(struct arena *arena, const struct tally *tally)
{
    return arena_printf(arena, "%" PRIu64 " file%s, %s", tally->files, tally->files == 1 ? "" : "s",
                        size_text(arena, tally->bytes));
}

static void
report(const char *label, enum style style, const char *folder, const char *path, const char *cause)
{
    bool joins = !text_empty(folder) && !text_ends_with(folder, ":");
    bool is_root = joins && text_equal(path, ".");

    output_text(stderr, style, "%s ", label);
    output_line(stderr, STYLE_PLAIN, "%s%s%s: %s", folder,
                joins && !is_root && !text_ends_with(folder, "/") ? "/" : "", is_root ? "" : path,
                cause);
}

void
tally_add(struct tally *tally, const char *folder, const FileBatch *batch)
{
    for (size_t i = 0; i < batch->n_entries; i++) {
        const FileEntry *entry = batch->entries[i];

        if (!text_empty(entry->error)) {
            if (tally->failures++ < MAX_FAILURES_SHOWN)
                report("Failed:", STYLE_BAD, folder, entry->path, entry->message);
        } else if (entry->kind == FILE_ENTRY__KIND__OTHER) {
            report("Skipped:", STYLE_BUSY, folder, entry->path, "a socket, pipe or device");
        } else {
            tally->bytes += entry->data.len;
            tally->files += entry->kind != FILE_ENTRY__KIND__FOLDER && !entry->more;
        }
    }
}

void
tally_show(struct tally *tally)
{
    cleanup_arena struct arena arena = { 0 };
    int64_t elapsed_ms = MAX(clock_steady_ms() - tally->progress.started_ms, 1);
    const char *rate = size_text(&arena, tally->bytes * 1000 / (uint64_t)elapsed_ms);

    if (tally->total > 0)
        progress_show(&tally->progress, "%sing %s of %s, %.0f%%, %s/s", tally->verb,
                      size_text(&arena, tally->bytes), size_text(&arena, tally->total),
                      100.0 * (double)tally->bytes / (double)tally->total, rate);
    else
        progress_show(&tally->progress, "%sing %s, %s/s", tally->verb, sums_text(&arena, tally),
                      rate);
}

int
tally_finish(struct tally *tally, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    progress_end(&tally->progress);
    if (tally->failures > 0)
        return error_set(error, ERROR_DATA_LOSS,
                         "%s incomplete: %" PRIu64 " path%s failed\n"
                         "No file was left half written, so it is safe to run this again",
                         tally->verb, tally->failures, tally->failures == 1 ? "" : "s");

    output_done(stderr, "%s complete: %s", tally->verb, sums_text(&arena, tally));
    return 0;
}
