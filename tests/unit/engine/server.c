#include "tests/unit/engine/server.h"

#include <assert.h>
#include <sys/socket.h>

#include "base/text.h"
#include "tests/unit/unit.h"

static bool
is_whole(const char *request)
{
    const char *body = strstr(request, "\r\n\r\n"), *length = strstr(request, "Content-Length:");

    if (body == NULL)
        return false;
    if (strstr(request, "Transfer-Encoding: chunked") != NULL)
        return text_ends_with(request, "\r\n0\r\n\r\n");
    return length == NULL || strlen(body + 4) >= strtoul(strchr(length, ':') + 1, NULL, 10);
}

static void
answer(struct server *server, int peer)
{
    static const struct reply unknown = { "", 404, "{\"message\": \"no such thing\"}" };
    cleanup_buffer struct buffer request = { 0 };
    cleanup_buffer struct buffer response = { 0 };
    const struct reply *reply = server->replies;

    while (!is_whole(buffer_text(&request))) {
        if (buffer_read(&request, peer, 64 * MIB) <= 0)
            return;
    }
    buffer_append(&server->received, request.data, request.size);

    while (reply->request != NULL && text_after(buffer_text(&request), reply->request) == NULL)
        reply++;
    if (reply->request == NULL)
        reply = &unknown;

    if (reply->status != 0) {
        buffer_printf(&response,
                      "HTTP/1.1 %d Scripted\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
                      reply->status, strlen(reply->body), reply->body);
        (void)send(peer, response.data, response.size, MSG_NOSIGNAL);
    }
    while (buffer_read(&request, peer, 64 * MIB) > 0)
        continue;
}

static void *
serve(void *context)
{
    struct server *server = context;

    for (int peer; (peer = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(peer))
        answer(server, peer);
    return NULL;
}

void
server_start(struct server *server, const struct reply *replies)
{
    *server = (struct server){ .address.sun_family = AF_UNIX, .replies = replies };
    (void)snprintf(server->address.sun_path, sizeof(server->address.sun_path), "%s/api.sock",
                   unit_folder());
    unlink(server->address.sun_path);

    server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert(server->fd >= 0);
    CU_ASSERT_FATAL(
        bind(server->fd, (struct sockaddr *)&server->address, sizeof(server->address)) == 0);
    CU_ASSERT_FATAL(listen(server->fd, 16) == 0);
    CU_ASSERT_FATAL(pthread_create(&server->thread, NULL, serve, server) == 0);
}

char *
server_stop(struct server *server)
{
    shutdown(server->fd, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->fd);

    char *received = xstrdup(buffer_text(&server->received));
    buffer_free(&server->received);
    return received;
}
