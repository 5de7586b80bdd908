#include "gateway/egress/decisions.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "gateway/egress/ocsf.h"
#include "proto/time.h"

static const char *const verdicts[] = {
    [EGRESS__VERDICT__VERDICT_DENIED] = "[MED] DENIED",
    [EGRESS__VERDICT__VERDICT_AUDITED] = "[LOW] AUDITED",
    [EGRESS__VERDICT__VERDICT_ALLOWED] = "[INFO] ALLOWED",
    [EGRESS__VERDICT__VERDICT_FAILED] = "[LOW] FAILED",
};

/* The time is ours, which keeps the log in order whatever the sender says. */
static void
add_line(struct sandbox *sandbox, const char *message)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxStreamEvent entry = SANDBOX_STREAM_EVENT__INIT;
    SandboxLogLine line = SANDBOX_LOG_LINE__INIT;

    log_debug("sandbox %s: %s", sandbox->name, message);

    line.sandbox_id = sandbox->id;
    line.event_time = timestamp_from_ms(&arena, clock_wall_ms());
    line.level = "OCSF";
    line.source = "sandbox";
    line.target = "ocsf";
    line.message = text_escaped(&arena, message);

    entry.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_LOG;
    entry.log = &line;
    sandbox_note(sandbox, &entry);
}

static const char *
or_dash(const char *text)
{
    return text_empty(text) ? "-" : text;
}

static void
describe(const Egress__Decision *decision, struct buffer *line)
{
    bool known = (size_t)decision->verdict < COUNT(verdicts);
    const char *verdict = verdicts[known ? decision->verdict : EGRESS__VERDICT__VERDICT_FAILED];
    bool ipv6 = strchr(decision->host, ':') != NULL;
    cleanup_free char *caller = xasprintf("%.512s(%u)", or_dash(decision->binary), decision->pid);
    cleanup_free char *server = xasprintf("%s%.253s%s:%u", ipv6 ? "[" : "", or_dash(decision->host),
                                          ipv6 ? "]" : "", decision->port);

    if (text_empty(decision->method))
        buffer_printf(line, "NET:OPEN %s %s -> %s", verdict, caller, server);
    else
        buffer_printf(line, "HTTP:%.32s %s %s -> %.32s http://%s%.1024s", decision->method, verdict,
                      caller, decision->method, server, decision->path);

    buffer_printf(line, " [policy:%.256s]", or_dash(decision->rule));
    if ((decision->verdict != EGRESS__VERDICT__VERDICT_ALLOWED || decision->is_about_content) &&
        !text_empty(decision->reason))
        buffer_printf(line, " [reason:%.1024s]", decision->reason);
}

void
decisions_log(struct sandbox *sandbox, const Egress__Decision *decision)
{
    cleanup_buffer struct buffer line = { 0 };

    if (decision->dropped > 0)
        buffer_printf(&line, "NET:OTHER [LOW] OMITTED %" PRIu64 " decisions [reason:%.1024s]",
                      decision->dropped, decision->reason);
    else
        describe(decision, &line);
    add_line(sandbox, buffer_text(&line));
    ocsf_add_decision(sandbox, decision, buffer_text(&line));
}

void
decisions_log_denied_lookup(struct sandbox *sandbox, const char *name, const char *reason)
{
    cleanup_free char *line =
        xasprintf("NET:LOOKUP [MED] DENIED %.253s [policy:-] [reason:%s]", name, reason);

    add_line(sandbox, line);
    ocsf_add_denied_lookup(sandbox, name, reason, line);
}
