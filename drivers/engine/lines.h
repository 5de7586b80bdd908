/* Text from an engine, which arrives in pieces that take no heed of lines. */
#pragma once

#include "base/buffer.h"

/* Consumes a whole line, if there is one. It has lost its end, and lasts until bytes are added. */
const char *lines_take(struct buffer *);

/* Appends the text of a container's log, in which each piece has a header of eight bytes. */
void lines_from_log(struct buffer *text, struct slice log);
