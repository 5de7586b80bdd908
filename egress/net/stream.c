#include "egress/net/stream.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "egress/net/traffic.h"

/* Less than this is gathered, to share a TLS record with what comes next. */
#define WORTH_A_RECORD (8 * KIB)

/* An empty queue with more room than this is freed. */
#define WORTH_KEEPING (32 * KIB)

void
stream_open(struct stream *stream, struct task *task, int fd)
{
    stream->watch = watch_open(task, fd);
    stream->watch->writable = true;
}

void
stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    watch_close(stream->watch);
    buffer_free(&stream->input);
    buffer_free(&stream->output);
    buffer_free(&stream->early);
    buffer_free(&stream->sealed);
    *stream = (struct stream){ 0 };
}

static void
note_failure(struct stream *stream, const char *why)
{
    if (stream->failure[0] == '\0')
        (void)snprintf(stream->failure, sizeof(stream->failure), "%s", why);
}

static void
cut(struct stream *stream, const char *why)
{
    note_failure(stream, why);
    stream->ended = stream->cut = true;
}

/* Returns how many bytes came, which is 0 also at the end. */
static size_t
receive(struct stream *stream, void *data, size_t size)
{
    if (!stream->watch->readable)
        return 0;
    stream->watch->readable = false;
    traffic_note();

    ssize_t count = recv(stream->watch->fd, data, size, MSG_DONTWAIT);
    if (count == 0)
        stream->ended = true;
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        cut(stream, strerror(errno));
    return count > 0 ? (size_t)count : 0;
}

/* OpenSSL is never told of the socket's end: many peers close without saying so in TLS. */
static int
give_to_tls(BIO *bio, char *data, size_t size, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);

    *count = MIN(size, stream->early.size);
    if (*count > 0) {
        memcpy(data, stream->early.data, *count);
        buffer_consume(&stream->early, *count);
    } else {
        *count = receive(stream, data, size);
    }

    BIO_clear_retry_flags(bio);
    if (*count == 0)
        BIO_set_retry_read(bio);
    return *count > 0;
}

/* Records are gathered, so that many leave in one system call. */
static int
take_from_tls(BIO *bio, const char *data, size_t size, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);

    /* A peer could ask for answers, such as new keys, without ever reading them. */
    if (!buffer_append_capped(&stream->sealed, data, size, 16 * STREAM_WINDOW))
        return 0;
    *count = size;
    return 1;
}

static long
control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

void
stream_start_tls(struct stream *stream, SSL *tls)
{
    static BIO_METHOD *method;

    if (method == NULL) {
        method = must_allocate(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read_ex(method, give_to_tls);
        BIO_meth_set_write_ex(method, take_from_tls);
        BIO_meth_set_ctrl(method, control);
    }

    BIO *bio = must_allocate(BIO_new(method));
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(tls, 1);
    SSL_set_default_read_buffer_len(tls, STREAM_WINDOW / 2);

    stream->tls = tls;
    stream->handshaking = true;
    stream->early = stream->input;
    stream->sealed = stream->output;
    stream->input = stream->output = (struct buffer){ 0 };
}

static void
check_tls(struct stream *stream, int result)
{
    int kind = SSL_get_error(stream->tls, result);

    if (kind == SSL_ERROR_ZERO_RETURN) {
        stream->ended = true;
    } else if (kind != SSL_ERROR_WANT_READ) {
        long verified = SSL_get_verify_result(stream->tls);
        const char *why = verified != X509_V_OK ? X509_verify_cert_error_string(verified)
                                                : ERR_reason_error_string(ERR_peek_error());

        cut(stream, why != NULL ? why : "TLS failed");
        ERR_clear_error();
    }
}

static bool
shake_hands(struct stream *stream)
{
    int result = SSL_do_handshake(stream->tls);

    if (result == 1) {
        stream->handshaking = false;
        return true;
    }

    check_tls(stream, result);
    if (stream->ended)
        cut(stream, "the connection was closed during the handshake");
    return stream->ended;
}

static void
decrypt(struct stream *stream)
{
    while (stream->input.size < STREAM_WINDOW && !stream->ended &&
           (stream->watch->readable || stream->early.size > 0 || SSL_has_pending(stream->tls))) {
        uint8_t *room = buffer_reserve(&stream->input, SSL3_RT_MAX_PLAIN_LENGTH);
        int count = SSL_read(stream->tls, room, SSL3_RT_MAX_PLAIN_LENGTH);

        if (count <= 0) {
            check_tls(stream, count);
            return;
        }
        buffer_commit(&stream->input, (size_t)count);
    }
}

bool
stream_fill(struct stream *stream)
{
    size_t before = stream->input.size;

    if (stream->watch == NULL || stream->ended || before >= STREAM_WINDOW)
        return false;
    if (stream->handshaking)
        return shake_hands(stream);

    if (stream->tls != NULL) {
        decrypt(stream);
    } else if (stream->watch->readable) {
        size_t room = STREAM_WINDOW - before;

        buffer_commit(&stream->input, receive(stream, buffer_reserve(&stream->input, room), room));
    }
    return stream->ended || stream->input.size > before;
}

static void
seal(struct stream *stream, struct buffer *plain, size_t size)
{
    if (size > 0 && !stream->unwritable && SSL_write(stream->tls, plain->data, (int)size) <= 0) {
        note_failure(stream, "TLS failed");
        stream->unwritable = true;
        ERR_clear_error();
    }
    buffer_consume(plain, size);
}

void
stream_send(struct stream *stream, struct buffer *from, size_t size)
{
    if (stream->tls != NULL && !stream->handshaking && size >= WORTH_A_RECORD) {
        seal(stream, &stream->output, stream->output.size);
        seal(stream, from, size);
    } else {
        buffer_move(&stream->output, from, size);
    }
}

static bool
transmit(struct stream *stream, struct buffer *pending)
{
    if (pending->size == 0)
        return false;
    if (stream->unwritable) {
        buffer_consume(pending, pending->size);
        return true;
    }
    if (!stream->watch->writable)
        return false;
    traffic_note();

    ssize_t count =
        send(stream->watch->fd, pending->data, pending->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        /* Reading goes on: the peer may have said why it stopped listening. */
        note_failure(stream, strerror(errno));
        stream->unwritable = true;
        return true;
    }

    buffer_consume(pending, count > 0 ? (size_t)count : 0);
    stream->watch->writable = pending->size == 0;
    return count > 0;
}

bool
stream_flush(struct stream *stream)
{
    if (stream->watch == NULL)
        return false;
    if (stream->tls != NULL && !stream->handshaking)
        seal(stream, &stream->output, stream->output.size);

    bool changed = transmit(stream, stream->tls != NULL ? &stream->sealed : &stream->output);
    if (stream->finishing && !stream->finished && stream_unsent(stream) == 0) {
        if (!stream->resetting)
            (void)shutdown(stream->watch->fd, SHUT_WR);
        changed = stream->finished = true;
    }
    return changed;
}

static void
rest(struct stream *stream, bool read)
{
    struct buffer *queues[] = { &stream->input, &stream->output, &stream->early, &stream->sealed };

    if (stream->watch == NULL)
        return;
    watch_want(stream->watch, read, !stream->watch->writable && !stream->unwritable);

    /* Or thousands of quiet connections would each keep the room that they once needed. */
    for (size_t i = 0; i < COUNT(queues); i++) {
        if (queues[i]->size == 0 && queues[i]->capacity > WORTH_KEEPING)
            buffer_free(queues[i]);
    }
}

void
stream_wait(struct stream *stream)
{
    rest(stream, !stream->ended && stream->input.size < STREAM_WINDOW);
}

void
stream_wait_to_write(struct stream *stream)
{
    rest(stream, false);
}

size_t
stream_unsent(const struct stream *stream)
{
    return stream->output.size + stream->sealed.size;
}

bool
stream_has_room(const struct stream *stream)
{
    return stream_unsent(stream) < STREAM_WINDOW;
}

void
stream_finish(struct stream *stream, bool whole)
{
    if (stream->finishing)
        return;
    stream->finishing = true;

    if (whole && stream->tls != NULL && !stream->handshaking && !stream->cut) {
        seal(stream, &stream->output, stream->output.size);
        (void)SSL_shutdown(stream->tls);
        ERR_clear_error();
    }
}

void
stream_reset(struct stream *stream)
{
    const struct linger at_once = { .l_onoff = 1 };

    if (!stream->resetting)
        (void)setsockopt(stream->watch->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
    stream->finishing = stream->resetting = true;
}
