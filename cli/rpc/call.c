#include "cli/rpc/call.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/rpc/grpc.h"
#include "cli/rpc/private.h"

#define SEND_AHEAD (256 * KIB)
#define MAX_DATA_FRAME (64 * KIB)

/* grpc-timeout has at most eight digits. A longer deadline is kept by us alone. */
#define MAX_TOLD_TIMEOUT_MS 99999999

struct call {
    LIST_ENTRY(call) entry;
    struct connection *connection;
    struct method method;
    int32_t stream; /* 0 once it is closed or reset */
    int64_t timeout_ms;
    int64_t deadline_ms;

    struct buffer output;
    bool half_closed;

    struct buffer input;
    size_t withheld; /* bytes received whose share of the window the gateway has not got back */

    bool has_status;
    bool ended;
    struct error outcome;
};

/* Messages that have arrived can still be taken. */
static void
end_call(struct call *call)
{
    nghttp2_session *session = call->connection->session;

    if (call->stream != 0) {
        nghttp2_session_set_stream_user_data(session, call->stream, NULL);
        nghttp2_submit_rst_stream(session, 0, call->stream, NGHTTP2_CANCEL);
        call->stream = 0;
    }
    if (!call->ended)
        log_debug("%s ended: %s", call->method.path, error_code_name(call->outcome.code));
    call->ended = true;
    call->connection->news = true;
}

static void
fail_call(struct call *call, const struct error *error)
{
    if (!call->ended)
        call->outcome = *error;
    end_call(call);
}

static void
settle_status(struct call *call)
{
    struct error *outcome = &call->outcome;

    if (!call->has_status)
        error_set(outcome, ERROR_UNAVAILABLE,
                  "%s answered without a gRPC status; check that it is a gateway",
                  call->connection->endpoint.authority);
    else if (outcome->code != ERROR_NONE && text_empty(outcome->message))
        error_set(outcome, outcome->code, "the gateway answered %s with %s", call->method.path,
                  error_code_name(outcome->code));
    end_call(call);
}

static int
on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
          size_t name_size UNUSED, const uint8_t *value, size_t size, uint8_t flags UNUSED,
          void *connection UNUSED)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct slice text = { value, size };

    if (call == NULL)
        return 0;

    if (text_equal((const char *)name, "grpc-status")) {
        call->outcome.code = grpc_decode_status(text);
        call->has_status = true;
    } else if (text_equal((const char *)name, "grpc-message")) {
        grpc_decode_message(call->outcome.message, sizeof call->outcome.message, text);
    }
    return 0;
}

static int
on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t stream, const uint8_t *data,
        size_t size, void *connection UNUSED)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);

    /* nghttp2 holds the gateway to the window, which is what bounds this buffer. */
    if (call != NULL) {
        buffer_append(&call->input, data, size);
        call->withheld += size;
    }
    return nghttp2_session_consume_connection(session, size);
}

static int
on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *connection UNUSED)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (call == NULL || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) ||
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0)
        return 0;

    /* With both halves closed, there is nothing left to reset. */
    if (nghttp2_session_get_stream_local_close(session, call->stream) == 1) {
        nghttp2_session_set_stream_user_data(session, call->stream, NULL);
        call->stream = 0;
    }
    settle_status(call);
    return 0;
}

static int
on_stream_closed(nghttp2_session *session, int32_t stream, uint32_t reason, void *connection UNUSED)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);

    if (call != NULL) {
        error_set(&call->outcome, ERROR_UNAVAILABLE, "the gateway broke the call off (%s)",
                  nghttp2_http2_strerror(reason));
        call->stream = 0;
        end_call(call);
    }
    return 0;
}

static ssize_t
choose_frame_size(nghttp2_session *session UNUSED, uint8_t type UNUSED, int32_t stream UNUSED,
                  int32_t connection_window UNUSED, int32_t stream_window UNUSED,
                  uint32_t peer_limit UNUSED, void *connection UNUSED)
{
    /* nghttp2 lowers this to what the windows and the peer allow. */
    return MAX_DATA_FRAME;
}

static ssize_t
fill_frame(nghttp2_session *session, int32_t stream, uint8_t *data, size_t room, uint32_t *flags,
           nghttp2_data_source *source UNUSED, void *connection UNUSED)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);

    if (call == NULL || (call->output.size == 0 && !call->half_closed))
        return NGHTTP2_ERR_DEFERRED;

    bool had_room = call_has_room(call);
    size_t size = MIN(room, call->output.size);
    if (size > 0) {
        memcpy(data, call->output.data, size);
        buffer_consume(&call->output, size);
    }

    if (call->output.size == 0 && call->half_closed)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!had_room && call_has_room(call))
        call->connection->news = true;
    return (ssize_t)size;
}

void
calls_set_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_session_callbacks_set_data_source_read_length_callback(callbacks, choose_frame_size);
}

int64_t
calls_expire(struct connection *connection, int64_t now_ms)
{
    int64_t next = INT64_MAX;
    struct call *call;

    LIST_FOREACH(call, &connection->calls, entry) {
        if (call->ended || call->timeout_ms == CALL_NO_DEADLINE)
            continue;
        if (call->deadline_ms > now_ms) {
            next = MIN(next, call->deadline_ms);
            continue;
        }
        error_set(&call->outcome, ERROR_DEADLINE_EXCEEDED,
                  "the gateway did not finish %s within %g s; check its log",
                  strrchr(call->method.path, '/') + 1, (double)call->timeout_ms / 1000);
        end_call(call);
    }
    return next;
}

void
calls_fail(struct connection *connection)
{
    struct call *call;

    LIST_FOREACH(call, &connection->calls, entry)
        fail_call(call, &connection->failure);
}

static nghttp2_nv
header(const char *name, const char *value)
{
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0 };
}

static int32_t
submit_request(struct call *call, const char *token)
{
    cleanup_free char *authorization = token == NULL ? NULL : xasprintf("Bearer %s", token);
    char timeout[sizeof "-9223372036854775808m"];
    bool tell = call->timeout_ms != CALL_NO_DEADLINE && call->timeout_ms <= MAX_TOLD_TIMEOUT_MS;

    (void)snprintf(timeout, sizeof timeout, "%" PRId64 "m", call->timeout_ms);
    const nghttp2_data_provider body = { .read_callback = fill_frame };
    nghttp2_nv headers[9] = {
        header(":method", "POST"),
        header(":scheme", "https"),
        header(":path", call->method.path),
        header(":authority", call->connection->endpoint.authority),
        header("te", "trailers"),
        header("content-type", "application/grpc"),
        header("user-agent", "nacre-cli/" NACRE_VERSION),
    };
    size_t count = 7;

    if (tell)
        headers[count++] = header("grpc-timeout", timeout);
    if (token != NULL)
        headers[count++] = header("authorization", authorization);
    return nghttp2_submit_request(call->connection->session, NULL, headers, count, &body, call);
}

struct call *
call_start(struct connection *connection, struct method method, int64_t timeout_ms)
{
    struct call *call = xcalloc(1, sizeof *call);

    log_debug("calling %s", method.path);
    call->connection = connection;
    call->method = method;
    call->timeout_ms = timeout_ms;
    call->deadline_ms = clock_steady_ms() + timeout_ms;
    LIST_INSERT_HEAD(&connection->calls, call, entry);

    if (connection->failure.code != ERROR_NONE) {
        fail_call(call, &connection->failure);
        return call;
    }

    const char *token = NULL;
    struct error error;

    if (connection->get_bearer != NULL &&
        (token = connection->get_bearer(connection->bearer_context, &error)) == NULL) {
        fail_call(call, &error);
        return call;
    }

    int32_t stream = submit_request(call, token);
    if (stream > 0) {
        call->stream = stream;
    } else {
        error_set(&call->outcome, ERROR_UNAVAILABLE, "cannot start a call: %s",
                  nghttp2_strerror(stream));
        end_call(call);
    }
    return call;
}

struct call *
call_ask(struct connection *connection, struct method method, const void *request,
         int64_t timeout_ms)
{
    struct call *call = call_start(connection, method, timeout_ms);

    call_send(call, request);
    call_half_close(call);
    return call;
}

void
call_free(struct call **pointer)
{
    struct call *call = take_pointer(pointer);

    if (call == NULL)
        return;

    call->outcome.code = ERROR_CANCELLED;
    end_call(call);
    LIST_REMOVE(call, entry);
    buffer_free(&call->output);
    buffer_free(&call->input);
    free(call);
}

void
call_send(struct call *call, const void *message)
{
    if (call->ended)
        return;

    size_t size = protobuf_c_message_get_packed_size(message);
    wire_pack_into(message, grpc_append_message(&call->output, size), size);
    nghttp2_session_resume_data(call->connection->session, call->stream);
}

bool
call_has_room(const struct call *call)
{
    return !call->ended && !call->half_closed && call->output.size < SEND_AHEAD;
}

void
call_half_close(struct call *call)
{
    call->half_closed = true;
    if (!call->ended)
        nghttp2_session_resume_data(call->connection->session, call->stream);
}

bool
call_is_silent(const struct call *call)
{
    return !call->ended && call->input.size == 0;
}

/* Lets the gateway send more, keeping back only the share of `unread` bytes. */
static void
open_window(struct call *call, size_t unread)
{
    if (call->ended || call->withheld <= unread)
        return;

    nghttp2_session_consume_stream(call->connection->session, call->stream,
                                   call->withheld - unread);
    call->withheld = unread;
}

enum call_state
call_poll(struct call *call, struct arena *arena, void *message, struct error *error)
{
    struct slice bytes;
    int found = grpc_peek_message(&call->input, &bytes, error);

    if (found < 0)
        return CALL_FAILED;
    if (found > 0) {
        void *unpacked = wire_unpack(call->method.reply, bytes, arena, error);
        if (unpacked == NULL)
            return error_wrap(error, "cannot read the gateway's answer");

        buffer_consume(&call->input, GRPC_PREFIX_SIZE + bytes.size);
        open_window(call, call->input.size);
        memcpy(message, &unpacked, sizeof unpacked);
        return CALL_MESSAGE;
    }

    /* A message may be larger than the window, so part of one must not hold it shut. */
    open_window(call, 0);
    if (!call->ended)
        return CALL_WAITING;

    if (call->outcome.code != ERROR_NONE) {
        *error = call->outcome;
        return CALL_FAILED;
    }
    if (call->input.size > 0)
        return error_set(error, ERROR_INTERNAL, "the gateway's answer stops in mid-message");
    return CALL_ENDED;
}

enum call_state
call_receive(struct call *call, struct arena *arena, void *message, struct error *error)
{
    enum call_state state;

    while ((state = call_poll(call, arena, message, error)) == CALL_WAITING) {
        if (connection_wait(call->connection, NULL, 0, -1, error) < 0)
            return CALL_FAILED;
    }
    return state;
}

void *
call_finish(struct call *call, struct arena *arena, struct error *error)
{
    void *reply = NULL;

    call_half_close(call);
    enum call_state state = call_receive(call, arena, &reply, error);
    if (state == CALL_MESSAGE)
        state = call_receive(call, arena, &reply, error);

    if (state == CALL_ENDED && reply != NULL)
        return reply;
    if (state != CALL_FAILED)
        error_set(error, ERROR_INTERNAL, "the gateway did not answer %s exactly once",
                  call->method.path);
    return NULL;
}
