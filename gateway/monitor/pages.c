#include "gateway/monitor/pages.h"

#include <sys/queue.h>
#include <sys/socket.h>

#include "base/tcp.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/rpc/accept.h"
#include "http/http1.h"

#define MAX_VISITS 64
#define MAX_REQUEST (16 * KIB)
#define MAX_VISIT_MS 5000

struct site {
    int fd;
    const struct page *pages;
    TAILQ_HEAD(, visit) visits; /* oldest first */
    size_t n_visits;
};

struct visit {
    TAILQ_ENTRY(visit) entry;
    struct site *site;
    int fd;
    struct poller *poller;
    struct timer *deadline;

    struct http1_reader reader;
    struct buffer input;
    struct buffer output;
    size_t received;
    bool answered;
};

static void
end_visit(void *context)
{
    cleanup_free struct visit *visit = context;

    TAILQ_REMOVE(&visit->site->visits, visit, entry);
    visit->site->n_visits--;
    timer_free(visit->deadline);
    poller_free(visit->poller);
    close(visit->fd);
    buffer_free(&visit->input);
    buffer_free(&visit->output);
}

static const struct page *
find_page(const struct page *page, const char *target)
{
    for (; page->path != NULL; page++) {
        const char *rest = text_after(target, page->path);

        if (rest != NULL && (*rest == '\0' || *rest == '?'))
            return page;
    }
    return NULL;
}

static void
answer(struct visit *visit, unsigned status, const char *type, struct buffer *body, bool head_only)
{
    struct field fields[] = { { "Content-Type", type }, { "Allow", "GET, HEAD" } };
    const struct head head = {
        .status = status,
        .reason = message_reason(status),
        .fields = { .items = fields, .count = COUNT(fields) },
        .length = (int64_t)body->size,
        .closes = true,
    };

    http1_write_head(&visit->output, &head);
    if (!head_only)
        buffer_move(&visit->output, body, body->size);
    visit->answered = true;
    poller_want(visit->poller, POLLER_WRITE);
}

static void
answer_request(struct visit *visit, const struct head *request)
{
    const struct page *page = find_page(visit->site->pages, request->target);
    bool head_only = text_equal(request->method, "HEAD");
    cleanup_buffer struct buffer body = { 0 };

    if (page == NULL) {
        for (page = visit->site->pages; page->path != NULL; page++)
            buffer_printf(&body, "this port serves %s\n", page->path);
        answer(visit, 404, "text/plain", &body, head_only);
    } else if (!head_only && !text_equal(request->method, "GET")) {
        answer(visit, 405, "text/plain", &body, false);
    } else {
        answer(visit, page->write(&body), page->content_type, &body, head_only);
    }
}

static void
parse_request(struct visit *visit)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer body = { 0 };
    struct head request;
    struct error error;

    int result =
        http1_read_head(&visit->reader, HTTP1_REQUEST, &visit->input, &arena, &request, &error);
    if (result > 0) {
        answer_request(visit, &request);
    } else if (result < 0) {
        buffer_printf(&body, "%s\n", text_escaped(&arena, error.message));
        answer(visit, 400, "text/plain", &body, false);
    } else if (visit->received >= MAX_REQUEST) {
        buffer_printf(&body, "the request is longer than %zu KiB\n", MAX_REQUEST / KIB);
        answer(visit, 431, "text/plain", &body, false);
    }
}

/* Reading goes on after the answer, which a close over unread bytes could destroy on its way. */
static void
read_request(struct visit *visit)
{
    if (visit->answered)
        buffer_free(&visit->input);

    ssize_t got = buffer_read(&visit->input, visit->fd, MAX_REQUEST);
    if (got < 0 && errno == EAGAIN)
        return;

    if (got <= 0 || (visit->received += (size_t)got) > 4 * MAX_REQUEST)
        end_visit(visit);
    else if (!visit->answered)
        parse_request(visit);
}

static void
write_answer(struct visit *visit)
{
    if (buffer_write(&visit->output, visit->fd) < 0 && errno != EAGAIN) {
        end_visit(visit);
    } else if (visit->output.size == 0) {
        shutdown(visit->fd, SHUT_WR);
        poller_want(visit->poller, POLLER_READ);
    }
}

static void
visit_ready(void *visit, int events)
{
    if (events & POLLER_WRITE)
        write_answer(visit);
    else
        read_request(visit);
}

static void
accept_visit(void *context, UNUSED int events)
{
    struct site *site = context;
    int fd = accept_from_reserve(site->fd);

    if (fd < 0)
        return;
    if (site->n_visits == MAX_VISITS)
        end_visit(TAILQ_FIRST(&site->visits));

    struct visit *visit = xmalloc(sizeof(*visit));
    *visit = (struct visit){
        .site = site,
        .fd = fd,
        .poller = poller_new(fd, visit_ready, visit),
        .deadline = timer_new(end_visit, visit),
    };
    TAILQ_INSERT_TAIL(&site->visits, visit, entry);
    site->n_visits++;
    poller_want(visit->poller, POLLER_READ);
    timer_start(visit->deadline, MAX_VISIT_MS);
}

int
pages_serve(const char *address, uint16_t port, const struct page *pages, struct error *error)
{
    int fd = tcp_listen(address, &port, error);

    if (fd < 0)
        return -1;

    struct site *site = xmalloc(sizeof(*site));
    *site = (struct site){ .fd = fd, .pages = pages };
    TAILQ_INIT(&site->visits);
    poller_want(poller_new(fd, accept_visit, site), POLLER_READ);
    return 0;
}
