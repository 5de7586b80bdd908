#include "proto/rewrite.h"

#include "proto/check.h"
#include "proto/path.h"

/* One message on its way through. */
struct level {
    const ProtobufCMessageDescriptor *descriptor;
    struct slice bytes;
    const struct path *path;
    size_t depth;

    struct buffer output;
    size_t done; /* the bytes that `output` stands for; 0 while nothing has changed */
};

static int rewrite_level(struct rewrite *, struct level *);

static bool
next_record(struct rewrite *rewrite, struct slice *rest, struct record *record)
{
    if (rewrite->records_left == 0 || !record_read(rest, record))
        return false;

    rewrite->records_left--;
    return true;
}

struct record
rewrite_find(struct rewrite *rewrite, struct slice message, uint32_t number)
{
    struct record record;

    while (next_record(rewrite, &message, &record)) {
        if (record.number == number)
            return record;
    }
    return (struct record){ 0 };
}

static const struct rule *
first_rule(const struct rule *rule, const ProtobufCMessageDescriptor *descriptor)
{
    while (rule->message != NULL && rule->message != descriptor)
        rule++;
    return rule;
}

static enum verdict
apply_rule(const struct rule *rule, const struct level *level, struct edit *edit)
{
    for (; rule->message == level->descriptor; rule++) {
        if (rule->from == edit->record.number) {
            edit->to = rule->to;
            return rule->apply(edit);
        }
    }
    return VERDICT_KEEP;
}

static enum verdict
descend(const struct level *level, const struct path *path, struct edit *edit)
{
    if (path->field == NULL || path->field->type != PROTOBUF_C_TYPE_MESSAGE ||
        !record_is_bytes(&edit->record) || level->depth == CHECK_MAX_DEPTH)
        return VERDICT_KEEP;

    struct level inner = {
        .descriptor = path->field->descriptor,
        .bytes = edit->record.bytes,
        .path = path,
        .depth = level->depth + 1,
    };
    if (rewrite_level(edit->rewrite, &inner) < 0)
        return VERDICT_FAIL;
    if (inner.done == 0)
        return VERDICT_KEEP;

    record_write_message(edit->output, edit->record.number, &inner.output);
    return VERDICT_DROP;
}

/* Brings the output up to `end`, leaving out the input from `start` on. */
static void
advance(struct level *level, size_t start, size_t end)
{
    buffer_append(&level->output, level->bytes.data + level->done, start - level->done);
    level->done = end;
}

/* Leaves an output to be freed only if it succeeds and `done` is not 0. */
static int
rewrite_level(struct rewrite *rewrite, struct level *level)
{
    const struct rule *rules = first_rule(rewrite->rules, level->descriptor);
    cleanup_buffer struct buffer written = { 0 };
    struct edit edit = { .rewrite = rewrite, .message = level->bytes, .output = &written };
    struct path path = { .parent = level->path };
    struct slice rest = level->bytes;

    for (size_t start = 0, end; next_record(rewrite, &rest, &edit.record); start = end) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(level->descriptor, edit.record.number);
        path.index = field == path.field ? path.index + 1 : 0;
        path.field = field;
        end = level->bytes.size - rest.size;

        enum verdict verdict = apply_rule(rules, level, &edit);
        if (verdict == VERDICT_FAIL)
            path_blame(field != NULL ? &path : level->path, rewrite->error);
        if (verdict == VERDICT_KEEP)
            verdict = descend(level, &path, &edit);
        if (verdict == VERDICT_FAIL) {
            buffer_free(&level->output);
            return -1;
        }

        if (verdict == VERDICT_DROP || written.size > 0) {
            advance(level, verdict == VERDICT_DROP ? start : end, end);
            buffer_append(&level->output, written.data, written.size);
            buffer_free(&written);
        }
    }

    if (level->done > 0)
        advance(level, level->bytes.size, level->bytes.size);
    return 0;
}

int
rewrite_message(struct rewrite *rewrite, const ProtobufCMessageDescriptor *descriptor,
                struct slice *bytes)
{
    struct level level = { .descriptor = descriptor, .bytes = *bytes };

    if (rewrite_level(rewrite, &level) < 0)
        return -1;

    cleanup_buffer struct buffer output = level.output;
    if (rewrite->records_left == 0)
        return error_set(rewrite->error, ERROR_RESOURCE_EXHAUSTED, "the %s has too many items",
                         descriptor->short_name);

    if (level.done > 0)
        *bytes =
            (struct slice){ arena_copy(rewrite->arena, output.data, output.size), output.size };
    return 0;
}
