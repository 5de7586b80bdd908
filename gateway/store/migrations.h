#pragma once

/*
 * The schema's history, ending with NULL. A database at version N has had the first N applied.
 * A released entry never changes: append another.
 */
extern const char *const store_migrations[];
