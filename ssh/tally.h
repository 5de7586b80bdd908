/*
 * Tells the gateway, for its audit log, what passes through a command's pipes: the start of the
 * input at once, and the counts whenever they have grown by a sixteenth.
 */
#pragma once

#include "base/buffer.h"

struct tally {
    uint64_t stream; /* 0 while there is nothing to tell of */
    uint64_t input_size;
    uint64_t told, untold_input, untold_output;
};

void tally_input(struct tally *, struct slice bytes);
void tally_output(struct tally *, size_t size);

/* Tells the rest, once. */
void tally_end(struct tally *);
