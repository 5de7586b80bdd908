/* All that the view knows of a gateway. cli/term/feed.h fills it, and cli/term/view.h shows it. */
#pragma once

#include "cli/output.h"
#include "cli/term/list.h"

#define OVERVIEW_MAX_SANDBOXES 10000
#define OVERVIEW_MAX_FOLLOWED 500
#define OVERVIEW_MAX_TRAFFIC 1000

enum panel {
    PANEL_SANDBOXES,
    PANEL_WAITING,
    PANEL_TRAFFIC,
    N_PANELS
};

struct overview {
    const char *gateway;
    const char *workspace; /* NULL for all of them */
    struct list lists[N_PANELS];

    bool is_live;
    bool hides_commands; /* the caller is no admin */
    bool has_changed;    /* since it was last drawn */

    char notice[1024];
    enum style notice_style;
    int64_t notice_ms; /* when it was given, on the steady clock */
};

void overview_notify(struct overview *, enum style, const char *format, ...) PRINTF(3, 4);

/* Takes the item, which may be NULL, and lets the oldest go at the limit. */
void overview_add_traffic(struct overview *, struct item *);

void overview_free(struct overview *);
