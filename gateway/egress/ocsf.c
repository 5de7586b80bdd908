#include "gateway/egress/ocsf.h"

#include <jansson.h>

#include "base/clock.h"
#include "base/text.h"
#include "gateway/egress/ocsf_file.h"
#include "gateway/policy/effective.h"
#include "policy/settings.h"

#define SCHEMA_VERSION "1.8.0"
#define MAX_TEXT_SIZE 2048
#define OTHER 99

/* A value of one of the schema's enumerations. */
struct term {
    int id;
    const char *name;
};

static const struct term base_class = { 0, "Base Event" };
static const struct term network_class = { 4001, "Network Activity" };
static const struct term http_class = { 4002, "HTTP Activity" };
static const struct term dns_class = { 4003, "DNS Activity" };

static const struct outcome {
    struct term severity, status, action, disposition;
} outcomes[] = {
    /* clang-format off */
    [EGRESS__VERDICT__VERDICT_ALLOWED] =
        { { 1, "Informational" }, { 1, "Success" }, { 1, "Allowed" }, { 1, "Allowed" } },
    [EGRESS__VERDICT__VERDICT_AUDITED] =
        { { 2, "Low" }, { 1, "Success" }, { 1, "Allowed" }, { 17, "Logged" } },
    [EGRESS__VERDICT__VERDICT_FAILED] =
        { { 2, "Low" }, { 2, "Failure" }, { 0, "Unknown" }, { 27, "Error" } },
    [EGRESS__VERDICT__VERDICT_DENIED] =
        { { 3, "Medium" }, { 2, "Failure" }, { 2, "Denied" }, { 2, "Blocked" } },
    /* clang-format on */
};

static bool
is_wanted(const struct sandbox *sandbox)
{
    return text_equal(setting_format(effective_setting(sandbox, SETTING_OCSF).value), "true");
}

/* NULL for no text, which the formats below leave out. */
static json_t *
text(const char *untrusted)
{
    char escaped[MAX_TEXT_SIZE];

    return text_escape(escaped, sizeof(escaped), untrusted) == 0 ? NULL : json_string(escaped);
}

/* Takes `more`. */
static void
extend(json_t *record, json_t *more)
{
    json_object_update_new(record, more);
}

static json_t *
begin(const struct sandbox *sandbox, struct term kind, struct term activity, const char *message)
{
    int category = kind.id / 1000;
    json_t *record =
        json_pack("{s:i, s:s, s:i, s:s, s:i, s:s, s:i}", "class_uid", kind.id, "class_name",
                  kind.name, "category_uid", category, "category_name",
                  category == 0 ? "Uncategorized" : network_class.name, "activity_id", activity.id,
                  "activity_name", activity.name, "type_uid", kind.id * 100 + activity.id);

    extend(record,
           json_pack("{s:I, s:o*, s:{s:s, s:{s:s, s:s, s:s}}}", "time", (json_int_t)clock_wall_ms(),
                     "message", text(message), "metadata", "version", SCHEMA_VERSION, "product",
                     "name", "Nacre", "vendor_name", "Nacre", "version", NACRE_VERSION));
    extend(record, json_pack("{s:{s:s, s:s}, s:{s:s}}", "container", "uid", sandbox->id, "name",
                             sandbox->name, "unmapped", "workspace", sandbox->workspace));
    return record;
}

/* Takes the record. */
static void
finish(json_t *record, Egress__Verdict verdict, const char *reason)
{
    bool is_known = (size_t)verdict < COUNT(outcomes);
    const struct outcome *outcome = &outcomes[is_known ? verdict : EGRESS__VERDICT__VERDICT_FAILED];

    extend(record, json_pack("{s:i, s:s, s:i, s:s, s:o*}", "severity_id", outcome->severity.id,
                             "severity", outcome->severity.name, "status_id", outcome->status.id,
                             "status", outcome->status.name, "status_detail", text(reason)));
    extend(record, json_pack("{s:i, s:s, s:i, s:s}", "action_id", outcome->action.id, "action",
                             outcome->action.name, "disposition_id", outcome->disposition.id,
                             "disposition", outcome->disposition.name));

    cleanup_free char *line = must_allocate(json_dumps(record, JSON_COMPACT));
    ocsf_file_add(line);
    json_decref(record);
}

static struct term
http_activity(const char *method)
{
    static const char *const names[] = { "Connect", "Delete", "Get",   "Head", "Options",
                                         "Post",    "Put",    "Trace", "Patch" };

    for (size_t i = 0; i < COUNT(names); i++) {
        if (strcasecmp(method, names[i]) == 0)
            return (struct term){ (int)i + 1, names[i] };
    }
    return (struct term){ OTHER, "Other" };
}

static json_t *
describe(const struct sandbox *sandbox, const Egress__Decision *decision, const char *message)
{
    const char *host = decision->host;
    bool is_address = strchr(host, ':') != NULL || host[strspn(host, "0123456789.")] == '\0';
    bool is_request = !text_empty(decision->method);
    json_t *record = is_request
                         ? begin(sandbox, http_class, http_activity(decision->method), message)
                         : begin(sandbox, network_class, (struct term){ 1, "Open" }, message);

    extend(record, json_pack("{s:{s:o*, s:I}, s:{s:{s:o*, s:I}}}", "dst_endpoint",
                             is_address ? "ip" : "domain", text(host), "port",
                             (json_int_t)decision->port, "actor", "process", "name",
                             text(decision->binary), "pid", (json_int_t)decision->pid));
    if (!text_empty(decision->rule))
        extend(record, json_pack("{s:{s:o}}", "firewall_rule", "name", text(decision->rule)));
    if (is_request)
        extend(record, json_pack("{s:{s:o, s:{s:o*, s:o*}}}", "http_request", "http_method",
                                 text(decision->method), "url", "hostname", text(host), "path",
                                 text(decision->path)));
    return record;
}

void
ocsf_add_decision(const struct sandbox *sandbox, const Egress__Decision *decision,
                  const char *message)
{
    if (!is_wanted(sandbox))
        return;

    if (decision->dropped > 0)
        finish(begin(sandbox, base_class, (struct term){ OTHER, "Omitted" }, message),
               EGRESS__VERDICT__VERDICT_FAILED, decision->reason);
    else
        finish(describe(sandbox, decision, message), decision->verdict, decision->reason);
}

void
ocsf_add_denied_lookup(const struct sandbox *sandbox, const char *name, const char *reason,
                       const char *message)
{
    if (!is_wanted(sandbox))
        return;

    json_t *record = begin(sandbox, dns_class, (struct term){ 1, "Query" }, message);
    extend(record, json_pack("{s:{s:o*}}", "query", "hostname", text(name)));
    finish(record, EGRESS__VERDICT__VERDICT_DENIED, reason);
}
