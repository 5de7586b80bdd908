/*
 * What the person sees of an overview, and what their keys do.
 *
 * A key decides only what they have read. That is the item whose sheet the last frame showed, if it
 * is still the same, has been there for a moment and, to be approved, had every row shown.
 */
#pragma once

#include "cli/term/feed.h"
#include "cli/term/sheet.h"

/* Longer than it takes to react, and than a key that is held waits before it repeats. */
#define VIEW_READING_MS 750

/* What the frames have shown of one edition of an item, without a break. */
struct reading {
    uint64_t edition; /* 0 for none */
    int64_t since_ms;
    size_t top;    /* the sheet's first row on the screen */
    size_t n_seen; /* its rows up to the first that no frame has shown, at this width: */
    int width;
    bool has_seen_all;
    bool has_lasted;
};

struct view {
    struct overview *overview;
    enum panel focus;
    bool is_zoomed; /* the sheet has the whole screen */
    bool shows_only_denials;

    size_t tops[N_PANELS]; /* the first item on the screen */
    int list_height;       /* of the panel in focus, and of the sheet, in the last frame */
    int sheet_height;
    struct sheet sheet;
    struct reading reading;
};

/* Those of a panel's items that pass the filter, in the arena. */
struct shown {
    struct item **items;
    size_t count;
    size_t cursor; /* 0 if it is on none of them */
};
struct shown view_shown(const struct view *, enum panel, struct arena *);

/* Returns when the next frame is due though nothing has changed, on the steady clock. */
int64_t view_draw(struct view *);

/* Returns false to quit. A key decides only if it `is_alone`, and so not part of pasted text. */
bool view_press(struct view *, struct feed *, int key, bool is_alone);
