#include "supervisor/network/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define BLOCK 0xc6130000

struct name {
    struct in_addr address;
    char text[];
};

struct in_addr
names_address(struct names *names, const char *text)
{
    struct name *name = table_get(&names->by_name, text);

    if (name != NULL)
        return name->address;
    if (names->ring == NULL)
        names->ring = xcalloc(NAMES_MAX, sizeof(struct name *));

    uint16_t number = ++names->next;
    struct name **place = &names->ring[number % NAMES_MAX];
    if (*place != NULL)
        free(table_remove(&names->by_name, (*place)->text));

    size_t size = strlen(text) + 1;
    name = *place = xmalloc(sizeof(*name) + size);
    name->address.s_addr = htonl(BLOCK | number);
    memcpy(name->text, text, size);
    table_put(&names->by_name, text, name);
    return name->address;
}

const char *
names_find(const struct names *names, struct in_addr address)
{
    const struct name *name = names->ring ? names->ring[ntohl(address.s_addr) % NAMES_MAX] : NULL;

    return name != NULL && name->address.s_addr == address.s_addr ? name->text : NULL;
}

void
names_free(struct names *names)
{
    table_free(&names->by_name, free);
    free(names->ring);
    *names = (struct names){ 0 };
}
