/* What the tests of every database (store.c) share with those of one kind. */
#pragma once

#include "gateway/store/database.h"
#include "tests/unit/unit.h"

extern struct arena arena;
extern struct error error;

/* From each kind: a place for store_open that has nothing in it. */
const char *empty_place(void);

void start(const char *place);

/* Puts the outcome in `error`, and stops the loop. */
store_written note_outcome;

/* To a row of the kind "thing", in the workspace "w". */
struct store_change change(int action, const char *name, const char *body, uint64_t version);

enum error_code write_all(const struct store_change *, size_t count);

#define WRITE(...)                                    \
    write_all((struct store_change[]){ __VA_ARGS__ }, \
              sizeof((struct store_change[]){ __VA_ARGS__ }) / sizeof(struct store_change))

/* As name=body@version, in order. */
const char *contents(void);
