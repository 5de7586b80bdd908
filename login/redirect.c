#include "login/redirect.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "http/http1.h"
#include "login/form.h"

/* Browsers open connections that they never use. A new one replaces the oldest. */
#define MAX_VISITORS 16

struct visitor {
    int fd;
    struct buffer input;
    struct http1_reader reader;
};

static void
dismiss(struct visitor *visitor)
{
    close_fd(&visitor->fd);
    buffer_free(&visitor->input);
    visitor->reader = (struct http1_reader){ 0 };
}

static void
answer(const struct visitor *visitor, const char *status, const char *text)
{
    cleanup_free char *response =
        xasprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\n%s",
                  status, strlen(text), text);

    (void)send(visitor->fd, response, strlen(response), MSG_NOSIGNAL);
}

/* Any page or program on this machine can send a request, so a wrong one ends nothing. */
static const char *
serve(struct visitor *visitor, const char *state, struct arena *arena)
{
    cleanup_arena struct arena scratch = { 0 };
    struct head head = { 0 };
    struct error ignored;
    int result = -1;

    if (buffer_read(&visitor->input, visitor->fd, HEAD_MAX_SIZE) > 0)
        result = http1_read_head(&visitor->reader, HTTP1_REQUEST, &visitor->input, &scratch, &head,
                                 &ignored);
    if (result == 0)
        return NULL;

    const char *query = result > 0 ? text_after(head.target, REDIRECT_PATH "?") : NULL;
    bool is_ours = query != NULL && text_equal(form_value(&scratch, query, "state"), state);

    if (is_ours)
        answer(visitor, "200 OK",
               "You can close this tab. The terminal says how the login went.\n");
    else
        answer(visitor, "404 Not Found", "This is not the login that the terminal waits for.\n");
    dismiss(visitor);
    return is_ours ? arena_strdup(arena, query) : NULL;
}

const char *
redirect_await(int listener, const char *state, struct arena *arena, struct error *error)
{
    int64_t deadline_ms = clock_steady_ms() + (int64_t)REDIRECT_TIMEOUT_SECONDS * 1000, left_ms;
    struct visitor visitors[MAX_VISITORS];
    const char *query = NULL;
    size_t n_accepted = 0;

    for (size_t i = 0; i < MAX_VISITORS; i++)
        visitors[i] = (struct visitor){ .fd = -1 };

    while (query == NULL && (left_ms = deadline_ms - clock_steady_ms()) > 0) {
        struct pollfd fds[MAX_VISITORS + 1] = { [MAX_VISITORS] = { listener, POLLIN, 0 } };

        for (size_t i = 0; i < MAX_VISITORS; i++)
            fds[i] = (struct pollfd){ visitors[i].fd, POLLIN, 0 };
        (void)poll(fds, COUNT(fds), (int)left_ms);

        for (size_t i = 0; i < MAX_VISITORS && query == NULL; i++) {
            if (fds[i].revents != 0)
                query = serve(&visitors[i], state, arena);
        }
        if (fds[MAX_VISITORS].revents != 0) {
            struct visitor *visitor = &visitors[n_accepted++ % MAX_VISITORS];

            dismiss(visitor);
            visitor->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        }
    }

    for (size_t i = 0; i < MAX_VISITORS; i++)
        dismiss(&visitors[i]);
    if (query == NULL)
        error_set(error, ERROR_DEADLINE_EXCEEDED,
                  "the browser did not come back in %d s; if it is on another machine, set "
                  "OPENSHELL_NO_BROWSER=1",
                  REDIRECT_TIMEOUT_SECONDS);
    return query;
}
