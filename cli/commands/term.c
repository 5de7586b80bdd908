#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/term/screen.h"
#include "cli/term/view.h"
#include "cli/terminal.h"

/* A flood of traffic is drawn no more often than this. */
#define FRAME_MS 50
#define LONGEST_WAIT_MS 60000

/* Returns false to quit. */
static bool
take_keys(struct view *view, struct feed *feed)
{
    int key = screen_key();

    for (bool is_first = true; key != KEYS_NONE; is_first = false) {
        int next = screen_key();

        if (!view_press(view, feed, key, is_first && next == KEYS_NONE))
            return false;
        key = next;
    }
    return true;
}

static int
show(struct view *view, struct feed *feed, int resizes, struct error *error)
{
    struct overview *overview = view->overview;
    int64_t drawn_ms = 0, due_ms = 0;

    for (;;) {
        struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { resizes, POLLIN, 0 } };
        struct signalfd_siginfo resize;
        bool was_live = overview->is_live;

        if (overview->has_changed)
            due_ms = MIN(due_ms, drawn_ms + FRAME_MS);
        if (clock_steady_ms() >= due_ms) {
            due_ms = view_draw(view);
            drawn_ms = clock_steady_ms();
        }

        int64_t wait_ms = MIN(due_ms - clock_steady_ms(), LONGEST_WAIT_MS);
        if (feed_wait(feed, fds, COUNT(fds), (int)MAX(wait_ms, 0), error) < 0)
            return -1;
        if ((fds[0].revents & ~POLLIN) != 0 || (fds[0].revents != 0 && !take_keys(view, feed)))
            return 0;

        /* Connecting may have printed a warning over the screen. */
        if ((fds[1].revents != 0 && read(resizes, &resize, sizeof resize) > 0) ||
            overview->is_live > was_live)
            screen_reset();
        if (fds[0].revents != 0 || fds[1].revents != 0)
            due_ms = 0;
    }
}

static int
read_theme(struct context *context, bool *is_light, struct error *error)
{
    const char *theme = options_get(&context->options, "theme");
    const char *colours = getenv("COLORFGBG");

    if (text_empty(theme) || text_equal(theme, "auto"))
        *is_light =
            colours != NULL && (text_ends_with(colours, ";7") || text_ends_with(colours, ";15"));
    else if (text_equal(theme, "dark") || text_equal(theme, "light"))
        *is_light = text_equal(theme, "light");
    else
        return context_misuse(context, error, "--theme \"%s\" is not one of: auto, dark, light",
                              theme);
    return 0;
}

static int
take_over_terminal(struct overview *overview, struct feed *feed, bool is_light, struct error *error)
{
    struct view view = { .overview = overview, .focus = PANEL_WAITING };
    cleanup_fd int resizes = terminal_watch_size(error);

    if (resizes < 0 || screen_open(is_light, error) < 0)
        return -1;
    if (isatty(STDERR_FILENO))
        log_set_level(LOG_LEVEL_ERROR);

    int status = show(&view, feed, resizes, error);
    screen_close();
    sheet_free(&view.sheet);
    return status;
}

static int
run_term(struct context *context, struct error *error)
{
    CLEANUP(overview_free) struct overview overview = { .lists[PANEL_TRAFFIC].newest_first = true };
    bool is_light = false;

    if (read_theme(context, &is_light, error) < 0)
        return -1;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "term needs a terminal for its input and output\n"
                         "A script can use `approval watch` and `logs --tail`");
    if (context_gateway(context, error) == NULL)
        return -1;

    /* A new connection goes to the same gateway, though another has been selected meanwhile. */
    overview.gateway = context->gateway.name;
    context_set_flag(context, "gateway", overview.gateway);
    if (!options_has(&context->options, "all-workspaces"))
        overview.workspace = context_workspace(context);

    struct feed *feed = feed_open(&context->options, &overview, error);
    if (feed == NULL)
        return -1;

    int status = take_over_terminal(&overview, feed, is_light, error);
    feed_close(feed);
    return status;
}

static const struct flag term_flags[] = {
    { "theme", 0, "auto|dark|light", "OPENSHELL_THEME", "Colours that suit the background" },
    { "all-workspaces", 0, NULL, NULL, "Show the sandboxes of every workspace" },
    { 0 },
};

const struct command term_command = {
    .name = "term",
    .summary = "Watch sandboxes and their traffic, and decide on what waits",
    .details =
        "The key a approves the command or draft that is shown, x rejects it, and q quits.\n",
    .examples = TEXTS("term", "term --all-workspaces --theme light"),
    .flags = term_flags,
    .run = run_term,
};
