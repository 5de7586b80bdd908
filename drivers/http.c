#include "drivers/http.h"

#include <arpa/inet.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/libcurl.h"

#define CANCEL_CHECK_MS 100
#define LONGEST_WAIT_MS 3600000
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

struct http {
    CURLM *multi;         /* holds the open connections; NULL if libcurl cannot be loaded */
    struct error failure; /* why it cannot */
    atomic_bool interrupted;
};

struct transfer {
    const struct http_request *request;
    struct http_response *response;
    struct error *error;

    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist *detours;
    char reason[CURL_ERROR_SIZE];
    int64_t last_moved_ms;
    int64_t last_excused_ms;
    bool failed; /* a callback has filled the error */
};

static void
start_library(void)
{
    (void)libcurl.global_init(CURL_GLOBAL_DEFAULT);
}

struct http *
http_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct http *http = xcalloc(1, sizeof(*http));

    if (libcurl_load(&http->failure) == 0) {
        pthread_once(&once, start_library);
        http->multi = must_allocate(libcurl.multi_init());
    }
    return http;
}

void
http_close(struct http **http)
{
    if (*http != NULL && (*http)->multi != NULL)
        libcurl.multi_cleanup((*http)->multi);
    free(take_pointer(http));
}

void
http_interrupt(struct http *http)
{
    atomic_store(&http->interrupted, true);
    if (http->multi != NULL)
        libcurl.multi_wakeup(http->multi);
}

static bool
is_success(const struct transfer *transfer)
{
    long status = 0;

    libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status / 100 == 2;
}

static void
keep(struct transfer *transfer, struct buffer *buffer, struct slice piece, size_t cap)
{
    if (buffer_append_capped(buffer, piece.data, piece.size, cap))
        return;
    error_set(transfer->error, ERROR_RESOURCE_EXHAUSTED,
              "the server's answer is over the limit of %zu bytes", cap);
    transfer->failed = true;
}

static size_t
on_header(char *line, UNUSED size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    struct buffer *headers = &transfer->response->headers;
    const struct http_request *request = transfer->request;

    /* Each redirect starts another response. */
    if (size >= strlen("HTTP/") && memcmp(line, "HTTP/", strlen("HTTP/")) == 0)
        buffer_consume(headers, headers->size);
    keep(transfer, headers, (struct slice){ (uint8_t *)line, size }, HTTP_MAX_HEADERS);

    if (size <= strlen("\r\n") && request->accepted != NULL && is_success(transfer))
        request->accepted(request->context);

    transfer->last_moved_ms = clock_steady_ms();
    return transfer->failed ? 0 : size;
}

static size_t
on_body(char *data, UNUSED size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    struct slice piece = { (uint8_t *)data, size };

    if (request->receive == NULL || !is_success(transfer))
        keep(transfer, &transfer->response->body, piece, HTTP_MAX_BODY);
    else if (request->receive(request->context, piece, transfer->error) < 0)
        transfer->failed = true;

    transfer->last_moved_ms = clock_steady_ms();
    return transfer->failed ? 0 : size;
}

static size_t
on_room(char *data, UNUSED size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    ssize_t filled = request->send(request->context, data, size, transfer->error);

    transfer->last_moved_ms = clock_steady_ms();
    if (filled >= 0)
        return (size_t)filled;
    transfer->failed = true;
    return CURL_READFUNC_ABORT;
}

static void
set_route(struct transfer *transfer)
{
    const struct http_request *request = transfer->request;
    CURL *easy = transfer->easy;
    bool secure = text_after(request->url, "https:") != NULL;

    libcurl.easy_setopt(easy, CURLOPT_URL, request->url);
    libcurl.easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    libcurl.easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    libcurl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CONNECT_MS);
    if (request->proxy != NULL)
        libcurl.easy_setopt(easy, CURLOPT_PROXY, request->proxy);
    else if (request->unix_socket != NULL || http_is_loopback(request->url))
        libcurl.easy_setopt(easy, CURLOPT_PROXY, "");

    if (request->connect_to != NULL) {
        cleanup_free char *detour = xasprintf("::%s", request->connect_to);

        transfer->detours = must_allocate(libcurl.slist_append(NULL, detour));
        libcurl.easy_setopt(easy, CURLOPT_CONNECT_TO, transfer->detours);
    }

    libcurl.easy_setopt(easy, CURLOPT_FOLLOWLOCATION, (long)request->follow_redirects);
    libcurl.easy_setopt(easy, CURLOPT_MAXREDIRS, (long)HTTP_MAX_REDIRECTS);
    libcurl.easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
}

static void
set_pem(CURL *easy, const struct http_tls *tls, CURLoption as_path, CURLoption as_text,
        const char *pem)
{
    if (pem != NULL && tls->is_text)
        libcurl.easy_setopt(easy, as_text,
                            &((struct curl_blob){ (char *)pem, strlen(pem), CURL_BLOB_COPY }));
    else if (pem != NULL)
        libcurl.easy_setopt(easy, as_path, pem);
}

static void
set_tls(CURL *easy, const struct http_tls *tls)
{
    set_pem(easy, tls, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB, tls->authority);
    set_pem(easy, tls, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB, tls->certificate);
    set_pem(easy, tls, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB, tls->key);
    if (tls->authority != NULL && !tls->with_system)
        libcurl.easy_setopt(easy, CURLOPT_CAPATH, NULL);

    libcurl.easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, tls->unverified ? 0L : 1L);
    libcurl.easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, tls->unverified ? 0L : 2L);
}

static void
set_method(struct transfer *transfer)
{
    const struct http_request *request = transfer->request;
    const char *method = request->method != NULL ? request->method : "GET";
    CURL *easy = transfer->easy;

    if (request->send != NULL) {
        libcurl.easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        libcurl.easy_setopt(easy, CURLOPT_READFUNCTION, on_room);
        libcurl.easy_setopt(easy, CURLOPT_READDATA, transfer);
    } else if (request->body.size > 0 || text_equal(method, "POST")) {
        libcurl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        libcurl.easy_setopt(easy, CURLOPT_POSTFIELDS,
                            request->body.size > 0 ? (const char *)request->body.data : "");
    } else if (text_equal(method, "HEAD")) {
        libcurl.easy_setopt(easy, CURLOPT_NOBODY, 1L);
    }
    libcurl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

static int
set_headers(struct transfer *transfer)
{
    const struct strings *headers = &transfer->request->headers;

    /* Or libcurl would ask for leave before it sends a large body, and wait for the answer. */
    transfer->headers = must_allocate(libcurl.slist_append(NULL, "Expect:"));

    for (size_t i = 0; i < headers->count; i++) {
        const char *header = headers->items[i];

        if (strpbrk(header, "\r\n") != NULL)
            return error_set(transfer->error, ERROR_INVALID_ARGUMENT,
                             "the header %.*s holds a line break", (int)strcspn(header, ":\r\n"),
                             header);
        transfer->headers = must_allocate(libcurl.slist_append(transfer->headers, header));
    }

    libcurl.easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
    libcurl.easy_setopt(transfer->easy, CURLOPT_USERAGENT, "nacre/" NACRE_VERSION);
    return 0;
}

static int
conclude(struct transfer *transfer, CURLcode result)
{
    long status = 0, redirects = 0;

    if (transfer->failed)
        return -1;

    libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    libcurl.easy_getinfo(transfer->easy, CURLINFO_REDIRECT_COUNT, &redirects);
    transfer->response->status = (int)status;
    transfer->response->redirected = redirects > 0;
    if (result == CURLE_OK)
        return 0;

    const char *reason =
        *transfer->reason != '\0' ? transfer->reason : libcurl.easy_strerror(result);
    return error_set(transfer->error, ERROR_UNAVAILABLE, "%s", reason);
}

/* How much longer the server may be silent, or -1 if it is given up on. */
static int64_t
time_left(struct transfer *transfer)
{
    const struct http_request *request = transfer->request;
    int64_t allowed_ms = request->silence_ms != 0 ? request->silence_ms : HTTP_SILENCE_MS;
    int64_t now_ms = clock_steady_ms();
    int64_t waited_ms = now_ms - MAX(transfer->last_moved_ms, transfer->last_excused_ms);

    if (waited_ms < allowed_ms)
        return allowed_ms - waited_ms;

    if (request->is_busy != NULL &&
        request->is_busy(request->context, now_ms - transfer->last_moved_ms)) {
        transfer->last_excused_ms = clock_steady_ms();
        return 0;
    }

    return error_set(transfer->error, ERROR_UNAVAILABLE, "no answer in %.1f s",
                     (double)(clock_steady_ms() - transfer->last_moved_ms) / 1000);
}

static int
run(struct http *http, struct transfer *transfer)
{
    const struct http_request *request = transfer->request;
    int64_t longest_wait_ms = request->cancelled != NULL ? CANCEL_CHECK_MS : LONGEST_WAIT_MS;

    transfer->last_moved_ms = clock_steady_ms();
    while (!atomic_exchange(&http->interrupted, false) &&
           (request->cancelled == NULL || !*request->cancelled)) {
        int count;

        CURLMcode code = libcurl.multi_perform(http->multi, &count);
        const CURLMsg *done = libcurl.multi_info_read(http->multi, &count);
        if (done != NULL)
            return conclude(transfer, done->data.result);

        int64_t left_ms = time_left(transfer);
        if (left_ms < 0)
            return -1;

        if (code == CURLM_OK)
            code =
                libcurl.multi_poll(http->multi, NULL, 0, (int)MIN(left_ms, longest_wait_ms), NULL);
        if (code != CURLM_OK)
            return error_set(transfer->error, ERROR_INTERNAL, "%s", libcurl.multi_strerror(code));
    }
    return error_set(transfer->error, ERROR_CANCELLED, "cancelled");
}

int
http_send(struct http *http, const struct http_request *request, struct http_response *response,
          struct error *error)
{
    http_response_free(response);
    if (http->multi == NULL) {
        *error = http->failure;
        return -1;
    }

    CURL *easy = must_allocate(libcurl.easy_init());
    struct transfer transfer = {
        .request = request, .response = response, .error = error, .easy = easy
    };

    libcurl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer.reason);
    libcurl.easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    libcurl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    libcurl.easy_setopt(easy, CURLOPT_HEADERDATA, &transfer);
    libcurl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    libcurl.easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
    set_route(&transfer);
    set_tls(easy, &request->tls);
    set_method(&transfer);

    int result = set_headers(&transfer);
    if (result == 0) {
        libcurl.multi_add_handle(http->multi, easy);
        result = run(http, &transfer);
        libcurl.multi_remove_handle(http->multi, easy);
    }

    libcurl.easy_cleanup(easy);
    libcurl.slist_free_all(transfer.headers);
    libcurl.slist_free_all(transfer.detours);
    return result;
}

const char *
http_header(const struct http_response *response, struct arena *arena, const char *name)
{
    const char *text = arena_copy(arena, response->headers.data, response->headers.size);
    struct strings lines = text_split(arena, text, '\n');
    size_t length = strlen(name);

    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];

        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

void
http_response_free(struct http_response *response)
{
    buffer_free(&response->headers);
    buffer_free(&response->body);
    response->status = 0;
}

const char *
http_escape(struct arena *arena, const char *text)
{
    char *escaped = arena_alloc(arena, strlen(text) + 1, strlen("%00"));

    for (char *end = escaped; *text != '\0'; text++) {
        if (strchr(UNRESERVED, *text) != NULL)
            *end++ = *text;
        else
            end += snprintf(end, sizeof("%00"), "%%%02X", (unsigned char)*text);
    }
    return escaped;
}

bool
http_is_loopback(const char *url)
{
    struct in_addr address;
    struct error error;
    char *host = NULL;

    if (libcurl_load(&error) < 0) {
        log_error("%s", error.message);
        return false;
    }

    /* The parser that will dial it has to be the one that judges it. */
    CURLU *parts = must_allocate(libcurl.url());
    bool loopback = libcurl.url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                    libcurl.url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                    (strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]") ||
                     (inet_pton(AF_INET, host, &address) == 1 &&
                      ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET));

    libcurl.free(host);
    libcurl.url_cleanup(parts);
    return loopback;
}
