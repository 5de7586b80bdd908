#include "base/text.h"
#include "http/http1.h"

#define MAX_CHUNK_LINE KIB

/* A request's chunks must average two bytes, but for this much. */
#define MAX_WASTE (8 * KIB)

static int
refuse(struct error *error, const char *why)
{
    error_set(error, ERROR_INVALID_ARGUMENT, "%s", why);
    return -1;
}

/* Copies and consumes the lines before the first empty one. Returns like http1_read_head. */
static int
take_lines(struct http1_reader *reader, struct buffer *input, struct arena *arena, char **lines,
           struct error *error)
{
    size_t limit = MIN(input->size, HEAD_MAX_SIZE);
    const uint8_t *data = input->data;

    while (reader->scanned < limit) {
        const uint8_t *feed = memchr(data + reader->scanned, '\n', limit - reader->scanned);

        reader->scanned = feed != NULL ? (size_t)(feed - data) + 1 : limit;
        if (feed == NULL)
            break;

        /* Small servers end lines so, and a response is not what a policy judges. */
        bool bare = feed == data || feed[-1] != '\r';
        if (bare && reader->kind == HTTP1_REQUEST)
            return refuse(error, "a line ends without a carriage return");

        size_t size = reader->scanned - (bare ? 1 : 2);
        if (size > 0 && data[size - 1] != '\n')
            continue;
        if (memchr(data, '\0', size) != NULL)
            return refuse(error, "the headers hold a NUL");

        *lines = arena_copy(arena, data, size);
        buffer_consume(input, reader->scanned);
        reader->scanned = 0;
        return 1;
    }
    return limit < HEAD_MAX_SIZE ? 0 : refuse(error, "the headers are longer than 128 KiB");
}

static char *
next_line(char **lines)
{
    char *line = *lines, *feed = strchr(line, '\n');

    *lines = feed + 1;
    *feed = '\0';
    if (feed > line && feed[-1] == '\r')
        feed[-1] = '\0';
    return line;
}

static int
parse_fields(char *lines, struct arena *arena, struct fields *fields, struct error *error)
{
    while (*lines != '\0') {
        char *name = next_line(&lines), *end = name + strlen(name);
        char *colon = name + message_token_length(name, (size_t)(end - name));

        if (colon == name || *colon != ':')
            return refuse(error, "a header is not a name, a colon and a value on one line");
        if (!message_is_text(colon, (size_t)(end - colon)))
            return refuse(error, "a header holds a control character");
        if (fields->count == HEAD_MAX_FIELDS)
            return refuse(error, "there are more than 256 headers");

        while (end[-1] == ' ' || end[-1] == '\t')
            *--end = '\0';
        *colon = '\0';
        fields_add(fields, arena, name, colon + 1 + strspn(colon + 1, " \t"));
    }
    return 0;
}

/* Returns what follows the version, or NULL. */
static const char *
parse_version(const char *text, struct head *head)
{
    const char *minor = text_after(text, "HTTP/1.");

    if (minor == NULL || (*minor != '0' && *minor != '1'))
        return NULL;
    head->is_version_1_0 = *minor == '0';
    return minor + 1;
}

static int
parse_request_line(char *line, struct head *head, struct error *error)
{
    size_t length = message_token_length(line, strlen(line));

    if (length == 0 || length > METHOD_MAX_LENGTH || line[length] != ' ')
        return refuse(error, "the request does not start with a method");

    char *target = line + length + 1, *end = target;
    while ((uint8_t)*end > ' ' && *end != 0x7f)
        end++;

    const char *rest = end > target && *end == ' ' ? parse_version(end + 1, head) : NULL;
    if (rest == NULL || *rest != '\0')
        return refuse(error, "the first line is not a method, a target and HTTP/1.1");

    line[length] = *end = '\0';
    head->method = line;
    head->target = target;
    return 0;
}

static int
parse_status_line(const char *line, struct head *head, struct error *error)
{
    const char *rest = parse_version(line, head);

    if (rest == NULL || rest[0] != ' ' || strspn(rest + 1, "0123456789") != 3 || rest[1] == '0' ||
        (rest[4] != ' ' && rest[4] != '\0') || !message_is_text(rest, strlen(rest)))
        return refuse(error, "the first line is not HTTP/1.1 and a status");

    head->status = (unsigned)strtoul(rest + 1, NULL, 10);
    head->reason = rest + (rest[4] == ' ' ? 5 : 4);
    return 0;
}

int
http1_read_head(struct http1_reader *reader, enum http1_kind kind, struct buffer *input,
                struct arena *arena, struct head *head, struct error *error)
{
    struct head parsed = { 0 };
    char *lines = NULL;

    /* Some clients send an empty line after a body. */
    reader->kind = kind;
    while (input->size >= 2 && memcmp(input->data, "\r\n", 2) == 0) {
        buffer_consume(input, 2);
        reader->scanned = 0;
    }

    int result = take_lines(reader, input, arena, &lines, error);
    if (result <= 0)
        return result;
    if (*lines == '\0')
        return refuse(error, "the first line is empty");

    char *first = next_line(&lines);
    result = kind == HTTP1_REQUEST ? parse_request_line(first, &parsed, error)
                                   : parse_status_line(first, &parsed, error);
    if (result < 0 || parse_fields(lines, arena, &parsed.fields, error) < 0 ||
        head_digest(&parsed, error) < 0)
        return -1;

    *head = parsed;
    return 1;
}

void
http1_expect_body(struct http1_reader *reader, const struct head *head, const char *method,
                  struct body *body)
{
    bool is_response = reader->kind == HTTP1_RESPONSE;

    if (head->length == 0 || (is_response && !head_response_has_body(head, method))) {
        body->state = BODY_ENDED;
    } else if (head->chunked) {
        reader->step = HTTP1_CHUNK_SIZE;
    } else if (head->length > 0) {
        reader->step = HTTP1_COUNTED;
        reader->left = (uint64_t)head->length;
    } else if (is_response) {
        reader->step = HTTP1_UNTIL_CLOSE;
    } else {
        body->state = BODY_ENDED;
    }
}

static int
read_chunk_size(struct http1_reader *reader, struct buffer *input, struct error *error)
{
    const char *line = (const char *)input->data;
    const char *feed = memchr(line, '\n', MIN(input->size, MAX_CHUNK_LINE));

    if (feed == NULL)
        return input->size < MAX_CHUNK_LINE ? 0 : refuse(error, "a chunk's size line is too long");

    size_t digits = strspn(line, "0123456789abcdefABCDEF");
    const char *rest = line + digits + strspn(line + digits, " \t");
    if (digits == 0 || digits > 16 || feed[-1] != '\r' || (*rest != ';' && rest != feed - 1) ||
        !message_is_text(rest, (size_t)(feed - 1 - rest)))
        return refuse(error, "a chunk does not start with its size");

    reader->left = strtoull(line, NULL, 16);
    reader->step = reader->left > 0 ? HTTP1_CHUNK_DATA : HTTP1_TRAILERS;
    reader->waste += (size_t)(feed + 1 - line) - digits;
    reader->waste -= MIN(reader->waste, reader->left);
    if (reader->kind == HTTP1_REQUEST && reader->waste > MAX_WASTE)
        return refuse(error, "the body is thousands of chunks with next to nothing in them");

    buffer_consume(input, (size_t)(feed + 1 - line));
    return 1;
}

static int
read_chunk_end(struct http1_reader *reader, struct buffer *input, struct error *error)
{
    if (input->size < 2)
        return 0;
    if (memcmp(input->data, "\r\n", 2) != 0)
        return refuse(error, "a chunk is longer than its size");

    buffer_consume(input, 2);
    reader->step = HTTP1_CHUNK_SIZE;
    return 1;
}

static int
read_trailers(struct http1_reader *reader, struct buffer *input, struct arena *arena,
              struct body *body, struct error *error)
{
    char *lines = NULL;
    int result = take_lines(reader, input, arena, &lines, error);

    if (result <= 0)
        return result;
    if (parse_fields(lines, arena, &body->trailers, error) < 0)
        return -1;

    fields_keep_trailers(&body->trailers);
    body->state = BODY_ENDED;
    return 1;
}

static void
read_counted(struct http1_reader *reader, struct buffer *input, struct body *body)
{
    size_t size = (size_t)MIN(input->size, reader->left);

    buffer_move(&body->data, input, size);
    reader->left -= size;
    if (reader->left == 0 && reader->step == HTTP1_COUNTED)
        body->state = BODY_ENDED;
    else if (reader->left == 0)
        reader->step = HTTP1_CHUNK_END;
}

int
http1_read_body(struct http1_reader *reader, struct buffer *input, struct arena *arena,
                struct body *body, struct error *error)
{
    int result = 1;

    while (result > 0 && body->state == BODY_OPEN && input->size > 0) {
        switch (reader->step) {
        case HTTP1_HEAD:
            return 0;
        case HTTP1_COUNTED:
        case HTTP1_CHUNK_DATA:
            read_counted(reader, input, body);
            break;
        case HTTP1_UNTIL_CLOSE:
            buffer_move(&body->data, input, input->size);
            break;
        case HTTP1_CHUNK_SIZE:
            result = read_chunk_size(reader, input, error);
            break;
        case HTTP1_CHUNK_END:
            result = read_chunk_end(reader, input, error);
            break;
        case HTTP1_TRAILERS:
            result = read_trailers(reader, input, arena, body, error);
            break;
        }
    }
    return MIN(result, 0);
}
