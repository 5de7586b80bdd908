#include "cli/term/overview.h"

#include <string.h>

#include "base/clock.h"

void
overview_notify(struct overview *overview, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(overview->notice, sizeof overview->notice, format, arguments);
    va_end(arguments);

    /* An error's later lines advise on the command line. */
    *strchrnul(overview->notice, '\n') = '\0';
    overview->notice_style = style;
    overview->notice_ms = clock_steady_ms();
    overview->has_changed = true;
}

void
overview_add_traffic(struct overview *overview, struct item *item)
{
    struct list *list = &overview->lists[PANEL_TRAFFIC];

    list_put(list, item);
    if (list->count > OVERVIEW_MAX_TRAFFIC) {
        struct item **oldest = &list->items[list->count - 1];

        list_remove(list, *oldest == list->cursor ? oldest[-1] : *oldest);
    }
}

void
overview_free(struct overview *overview)
{
    for (size_t i = 0; i < N_PANELS; i++)
        list_free(&overview->lists[i]);
}
