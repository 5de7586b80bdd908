#include "cli/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/terminal.h"

#define QUIET_MS 200

void
progress_show(struct progress *progress, const char *format, ...)
{
    static const char *const spinner[] = { "⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏" };
    int64_t now = clock_steady_ms();

    if (progress->started_ms == 0)
        progress->started_ms = now;
    int64_t elapsed = now - progress->started_ms;
    if (elapsed < QUIET_MS || now - progress->drawn_ms < PROGRESS_TICK_MS)
        return;

    progress->drawn_ms = now;
    if (!terminal_is_capable(STDERR_FILENO))
        return;

    cleanup_arena struct arena arena = { 0 };
    va_list arguments;
    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);

    const char *frame = spinner[(size_t)(elapsed / PROGRESS_TICK_MS) % COUNT(spinner)];
    terminal_show_status(arena_printf(&arena, "%s %s (%d s)", frame, text_escaped(&arena, text),
                                      (int)(elapsed / 1000)));
}

void
progress_end(struct progress *progress)
{
    if (progress->drawn_ms != 0)
        terminal_restore();
}
