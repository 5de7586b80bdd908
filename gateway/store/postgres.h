/*
 * A database that several gateways share: postgres.c has its sessions and rows, and
 * postgres_news.c tells each gateway what the others wrote.
 *
 * Beside `objects` it has two tables. `clock` has one row, whose tick each write raises first: so
 * writes take turns, and commit in the order of their ticks. `changes` names the rows that the last
 * KEPT_TICKS writes touched, and the session of each. A gateway reads it for news, and a write is
 * refused if it names a change that the write's planner had not heard of.
 */
#pragma once

#include "base/random.h"
#include "base/table.h"
#include "gateway/store/database.h"
#include "gateway/store/sql.h"

#define KEPT_TICKS 100000

/* What postgres_read_row reads. */
#define COLUMNS "kind, workspace, name, owner, body, version"

struct postgres {
    struct database database;
    struct sql_session session;

    /* New for each session: an earlier one may have committed what it reported as failed. */
    char writer[RANDOM_UUID_SIZE];

    uint64_t tick; /* all news up to here has been given */
    bool has_gap;  /* there has been another session since */

    struct arena arena;
    struct strings kinds; /* that there is news of */
    struct table known;   /* their rows' keys, so that a full reading can tell what has gone */
};

struct store_row postgres_read_row(const PGresult *, int row, struct arena *);

/* Notes that the gateway has been given a row, or knows that it has gone. */
void postgres_note(struct postgres *, const struct store_row *, bool exists);

int postgres_read_tick(struct postgres *, uint64_t *tick, struct error *);
int postgres_read_news(struct postgres *, struct arena *, struct database_news *, struct error *);
