#include "drivers/http.h"

#include "base/text.h"
#include "tests/unit/engine/server.h"
#include "tests/unit/unit.h"

static const struct reply replies[] = {
    { "GET /hello", 200, "hello" },
    { "POST /upload", 201, "" },
    { "GET /silent", 0, NULL },
    { 0 },
};

/* Sends the request to a server of its own, and returns what that received. */
static char *
exchange(struct http_request request, struct http_response *response, struct error *error)
{
    struct http *http = http_open();
    struct server server;

    server_start(&server, replies);
    request.unix_socket = server.address.sun_path;
    *error = (struct error){ 0 };
    (void)http_send(http, &request, response, error);
    http_close(&http);
    return server_stop(&server);
}

static int
append(void *context, struct slice piece, UNUSED struct error *error)
{
    buffer_append(context, piece.data, piece.size);
    return 0;
}

static int
refuse(UNUSED void *context, UNUSED struct slice piece, struct error *error)
{
    return error_set(error, ERROR_DATA_LOSS, "not wanted");
}

static ssize_t
count_down(void *context, void *data, UNUSED size_t size, UNUSED struct error *error)
{
    int *left = context;

    *(char *)data = (char)('0' + *left);
    return (*left)-- > 0;
}

TEST(a_response_has_its_status_headers_and_body)
{
    cleanup_response struct http_response response = { 0 };
    cleanup_arena struct arena arena = { 0 };
    struct error error;

    free(exchange((struct http_request){ .url = "http://localhost/hello" }, &response, &error));
    CU_ASSERT_EQUAL(response.status, 200);
    ASSERT_TEXT(buffer_text(&response.body), "hello");
    ASSERT_TEXT(http_header(&response, &arena, "content-length"), "5");
    CU_ASSERT_PTR_NULL(http_header(&response, &arena, "Content"));
}

TEST(only_a_successful_body_is_streamed)
{
    cleanup_response struct http_response response = { 0 };
    cleanup_buffer struct buffer streamed = { 0 };
    struct http_request request = { .receive = append, .context = &streamed };
    struct error error;

    request.url = "http://localhost/hello";
    free(exchange(request, &response, &error));
    request.url = "http://localhost/missing";
    free(exchange(request, &response, &error));

    ASSERT_TEXT(buffer_text(&streamed), "hello");
    CU_ASSERT_EQUAL(response.status, 404);
    ASSERT_CONTAINS(buffer_text(&response.body), "no such thing");
}

TEST(a_receivers_error_is_the_requests)
{
    cleanup_response struct http_response response = { 0 };
    struct http_request request = { .url = "http://localhost/hello", .receive = refuse };
    struct error error;

    free(exchange(request, &response, &error));
    CU_ASSERT_EQUAL(error.code, ERROR_DATA_LOSS);
}

TEST(a_body_of_unknown_length_is_sent_in_chunks)
{
    cleanup_response struct http_response response = { 0 };
    int left = 2;
    struct http_request request = {
        .method = "POST", .url = "http://localhost/upload", .send = count_down, .context = &left
    };
    struct error error;

    cleanup_free char *received = exchange(request, &response, &error);
    ASSERT_CONTAINS(received, "\r\n\r\n1\r\n2\r\n1\r\n1\r\n0\r\n\r\n");
    CU_ASSERT_EQUAL(response.status, 201);
}

TEST(a_silent_server_is_unavailable)
{
    cleanup_response struct http_response response = { 0 };
    struct http_request request = { .url = "http://localhost/silent", .silence_ms = 50 };
    struct error error;

    free(exchange(request, &response, &error));
    CU_ASSERT_EQUAL(error.code, ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(error.message, "no answer in");
}

TEST(a_cancelled_request_gives_up)
{
    cleanup_response struct http_response response = { 0 };
    atomic_bool cancelled = true;
    struct http_request request = { .url = "http://localhost/silent", .cancelled = &cancelled };
    struct error error;

    free(exchange(request, &response, &error));
    CU_ASSERT_EQUAL(error.code, ERROR_CANCELLED);
}

TEST(a_header_cannot_hold_another)
{
    cleanup_response struct http_response response = { 0 };
    cleanup_arena struct arena arena = { 0 };
    struct http_request request = { .url = "http://localhost/hello" };
    struct error error;

    strings_add(&request.headers, &arena, "Authorization: secret\r\nHost: other");
    cleanup_free char *received = exchange(request, &response, &error);
    ASSERT_TEXT(received, "");
    ASSERT_TEXT(error.message, "the header Authorization holds a line break");
}

TEST(all_but_the_unreserved_is_escaped)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_TEXT(http_escape(&arena, ""), "");
    ASSERT_TEXT(http_escape(&arena, "aZ9-._~"), "aZ9-._~");
    ASSERT_TEXT(http_escape(&arena, "/ %&=+\n\xff"), "%2F%20%25%26%3D%2B%0A%FF");
}

TEST(loopback_is_told_by_the_host_alone)
{
    CU_ASSERT(http_is_loopback("http://localhost:5000/v2/"));
    CU_ASSERT(http_is_loopback("https://127.8.0.1/"));
    CU_ASSERT(http_is_loopback("http://[::1]:2375"));
    CU_ASSERT_FALSE(http_is_loopback("http://127.0.0.1.example.com/"));
    CU_ASSERT_FALSE(http_is_loopback("http://localhost@example.com/"));
}
