/* Prometheus's text format. Names, labels and help are our own words, so nothing is escaped. */
#pragma once

#include "base/buffer.h"

/* Comes before the samples of that name. */
static inline void
metric_declare(struct buffer *page, const char *name, const char *type, const char *help)
{
    buffer_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* A metric with one sample and no labels. */
static inline void
metric_write(struct buffer *page, const char *name, const char *type, const char *help,
             double value)
{
    metric_declare(page, name, type, help);
    buffer_printf(page, "%s %.15g\n", name, value);
}
