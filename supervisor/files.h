/*
 * The built-in command behind the Files service. It runs in a process of its own, confined like
 * any other command, so it can do exactly what they can and needs nothing from the image.
 */
#pragma once

#include "nacre/link.pb-c.h"

/* Reads batches (files/batch.h) from stdin and writes them to stdout. Returns the exit status. */
int files_run(const Link__Files *);
