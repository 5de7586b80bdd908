/*
 * A sandbox's folder, named by its id. Both calls return it open and locked, after waiting for any
 * program that a killed gateway left at work in it.
 */
#pragma once

#include "base/error.h"

/* Fails with NOT_FOUND if there is none. */
int folder_lock(int parent, const char *id, struct error *);

/* Makes it first, if need be. */
int folder_make(int parent, const char *id, struct error *);
