#include "drivers/local/fate.h"

#include <fcntl.h>

#include "base/text.h"
#include "drivers/local/cgroup.h"
#include "drivers/local/layout.h"

#define LAST_WORDS_SIZE 400

static const char *
last_words(int folder, struct arena *arena)
{
    cleanup_fd int log = openat(folder, LOCAL_LOG, O_RDONLY | O_CLOEXEC);
    off_t size = log < 0 ? 0 : lseek(log, 0, SEEK_END);
    char words[LAST_WORDS_SIZE + 1] = "";
    ssize_t got =
        size <= 0 ? 0 : pread(log, words, LAST_WORDS_SIZE, MAX(size - LAST_WORDS_SIZE, 0));

    if (got <= 0)
        return NULL;
    if (words[got - 1] == '\n')
        words[got - 1] = '\0';
    return text_escaped(arena, words);
}

/* The supervisor is nobody's child here, so its exit status is lost and the traces must tell. */
int
fate_explain(int folder, enum process_state state, struct arena *arena, struct error *error)
{
    const enum error_code code = ERROR_FAILED_PRECONDITION;
    const char *words = last_words(folder, arena);

    if (state == PROCESS_UNRECORDED)
        return error_set(error, code, "the sandbox is not running");
    if (state == PROCESS_OF_EARLIER_BOOT)
        return error_set(error, code, "the sandbox ended when the host was restarted");
    if (words != NULL)
        return error_set(error, code, "the sandbox's supervisor ended, saying: %s", words);
    if (cgroup_ran_out_of_memory(folder))
        return error_set(error, code,
                         "the sandbox's supervisor was killed, and the sandbox had "
                         "run out of memory: give it a higher limit");
    return error_set(error, code, "the sandbox's supervisor was killed");
}
