/* Telling HTTP from other protocols by a client's first bytes. */
#pragma once

#include "base/buffer.h"

enum http_guess {
    HTTP_GUESS_UNSURE,
    HTTP_GUESS_OTHER,
    HTTP_GUESS_VERSION_1,
    HTTP_GUESS_VERSION_2,
};

/* Once it is sure, more bytes do not change its mind. */
enum http_guess http_guess(struct slice);
