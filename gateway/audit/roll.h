/* Which of the gateways on a shared database have gone, so that the others close their records. */
#pragma once

#include <stdbool.h>

/* Calls the roll every few seconds, and then `called`. Does nothing if the store is not shared. */
void roll_open(void (*called)(void));

/* Whether it has missed the last two. One may be missed while all reconnect to the database. */
bool roll_lacks(const char *gateway);
