#include "drivers/vm/console.h"

#include "base/text.h"
#include "drivers/vm/layout.h"

#define MAX_QUOTE 500

/* The first sign that is found wins: QEMU also ends, and quietly, after each of those above it. */
static const struct {
    const char *sign;
    const char *meaning;
} causes[] = {
    { "Kernel panic - not syncing: ", "the guest's kernel panicked: " },
    { VM_GUEST_SAYS, "" },
    { VM_KEEPER_SAYS "QEMU was killed ", "QEMU was killed " },
    { "terminating on signal ", "QEMU was ended by signal " },
    { VM_QEMU ": ", "QEMU ended, saying: " },
    { "qemu: ", "QEMU ended, saying: " },
    { "error while loading shared libraries: ", "QEMU cannot load " },
    { VM_KEEPER_SAYS, "the machine stopped without a word: " },
};

const char *
console_cause(struct arena *arena, const char *console)
{
    for (size_t i = 0; i < COUNT(causes); i++) {
        const char *words = NULL;

        for (const char *next = console; (next = strstr(next, causes[i].sign)) != NULL;)
            words = next += strlen(causes[i].sign);
        if (words == NULL)
            continue;

        char quote[MAX_QUOTE];
        text_escape(quote, sizeof(quote), arena_copy(arena, words, strcspn(words, "\r\n")));
        return arena_printf(arena, "%s%s", causes[i].meaning, quote);
    }
    return "QEMU was killed, and nacre-vm with it";
}
