/* Carries what other gateways wrote from the store's thread to the followers on the loop. */
#pragma once

#include "gateway/store/database.h"

/* On the loop's thread, before the store's has begun. */
int news_begin(struct database *, struct error *);

/* On the store's thread. */
int news_fetch(struct database *, struct error *);

/* On the loop: the tick of the last news that the followers have had. */
uint64_t news_seen(void);
