/* How the text of a setting becomes its value, for each kind of value. Private to config/. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* One value on its way into the configuration. */
struct assignment {
    struct arena *arena;
    const char *text;   /* lasts as long as the arena; see may_be_empty in config/settings.h */
    const char *folder; /* what a relative path starts from: "", or a path that ends in a slash */
    void *field;        /* the setting's place in the configuration */
};

/* The error says what is wrong with the text. The caller adds where it came from. */
typedef int assigner(const struct assignment *, struct error *);

assigner assign_text;
assigner assign_path;
assigner assign_name;
assigner assign_port;
assigner assign_address;
assigner assign_database;
assigner assign_issuer;
assigner assign_log_level;
assigner assign_pull_policy;
assigner assign_dialect;
assigner assign_accelerator;
assigner assign_inference_access;
assigner assign_processes;
assigner assign_idle_seconds;
assigner assign_count;
assigner assign_lifetime;
assigner assign_switch;
assigner assign_period;
assigner assign_size;

/* These add to a struct strings. */
assigner add_text;
assigner add_driver;
assigner add_server_name;
assigner add_path;
