#include "egress/messages.h"

#include "base/text.h"
#include "egress/gateway.h"
#include "policy/protocol.h"

#define CLOSE_PROTOCOL_ERROR 1002
#define CLOSE_POLICY_VIOLATION 1008
#define CLOSE_TOO_LARGE 1009

/* A run of messages with the same outcome is one line. */
static void
report(struct messages *messages, const struct ruling *ruling)
{
    struct subject subject = messages->exchange->subject;

    if (text_equal(ruling->reason, messages->logged.reason))
        return;

    subject.method = PROTOCOL_MESSAGE_METHOD;
    gateway_report(&subject, ruling);
    messages->logged = *ruling;
}

static int
judge(const struct messages *messages, const struct slice *whole, struct plan *plan,
      struct ruling *ruling)
{
    const struct exchange *exchange = messages->exchange;

    return judge_message(&exchange->subject.connection, &exchange->url,
                         messages->reader.kind == WEBSOCKET_BINARY, whole, plan, ruling);
}

static int
begin(struct messages *messages, struct ruling *ruling)
{
    struct plan plan = { 0 };

    if (judge(messages, NULL, &plan, ruling) < 0)
        return -1;

    messages->reader.limit = plan.body_limit;
    if (plan.body_limit == 0)
        report(messages, ruling);
    return 0;
}

static int
release(struct messages *messages, struct buffer *output, struct ruling *ruling)
{
    const struct websocket_reader *reader = &messages->reader;
    struct slice whole = { reader->message.data, reader->message.size };
    struct plan plan = { 0 };

    int result = judge(messages, &whole, &plan, ruling);
    if (result == 0) {
        report(messages, ruling);
        websocket_write(reader, output, reader->kind, plan.body);
    }
    arena_free(&plan.arena);
    return result;
}

/* Returns 1 if there may be more to read. */
static int
step(struct messages *messages, struct buffer *input, struct buffer *output, struct ruling *ruling)
{
    struct error error;

    switch (websocket_read(&messages->reader, input, output, &error)) {
    case WEBSOCKET_BEGUN:
        return begin(messages, ruling) < 0 ? -1 : 1;
    case WEBSOCKET_HELD:
        return release(messages, output, ruling) < 0 ? -1 : 1;
    case WEBSOCKET_TOO_LARGE:
        return ruling_set(ruling, RULING_TOO_LARGE,
                          "the message is too large to inspect: the limit is %zu bytes",
                          messages->reader.limit);
    case WEBSOCKET_MALFORMED:
        return ruling_set(ruling, RULING_MALFORMED, "%s", error.message);
    default:
        return 0;
    }
}

void
messages_pass(void *context, struct buffer *input, struct buffer *output)
{
    struct messages *messages = context;
    struct ruling ruling;
    int result = messages->refused ? 0 : 1;

    while (result > 0)
        result = step(messages, input, output, &ruling);

    if (result < 0) {
        uint16_t code = ruling.kind == RULING_MALFORMED   ? CLOSE_PROTOCOL_ERROR
                        : ruling.kind == RULING_TOO_LARGE ? CLOSE_TOO_LARGE
                                                          : CLOSE_POLICY_VIOLATION;

        /* The server reads this too, so it names no rule and no credential. */
        websocket_write_close(&messages->reader, output, code,
                              "refused by the sandbox's proxy: see `openshell logs`");
        report(messages, &ruling);
        buffer_free(&messages->reader.message);
        messages->refused = true;
    }
    buffer_consume(input, input->size);
}

int
messages_review(const struct messages *messages, struct ruling *ruling)
{
    struct plan plan = { 0 };

    if (messages->refused || !messages->reader.in_message || messages->reader.limit > 0)
        return 0;
    if (judge(messages, NULL, &plan, ruling) < 0)
        return -1;
    return plan.judges_body ? ruling_set(ruling, RULING_DENIED, "messages now have rules") : 0;
}

void
messages_free(struct messages *messages)
{
    if (messages != NULL)
        buffer_free(&messages->reader.message);
    free(messages);
}
