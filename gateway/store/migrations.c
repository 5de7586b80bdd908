#include "gateway/store/migrations.h"

#include <stddef.h>

const char *const store_migrations[] = {
    /* 1 */
    "CREATE TABLE objects ("
    "    kind TEXT NOT NULL,"
    "    workspace TEXT NOT NULL,"
    "    name TEXT NOT NULL,"
    "    owner TEXT NOT NULL,"
    "    version BIGINT NOT NULL,"
    "    body BYTEA NOT NULL,"
    "    PRIMARY KEY (kind, workspace, name))",

    NULL,
};
