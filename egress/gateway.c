#include "egress/gateway.h"

#include "base/clock.h"
#include "base/text.h"
#include "egress/net/uplink.h"

#define DECISION_BURST 1000
#define MS_PER_DECISION 10
#define MAX_BACKLOG MIB
#define DROPPED_DELAY_MS 1000
#define MAX_TEXT_SIZE 2048

/* In a run of allowed requests, waking the gateway for each would cost more than relaying it. */
#define BATCH_AFTER 50
#define BATCH_MS 20

static struct task *task;
static void (*deliver)(const Egress__Down *, struct frame_fds *);

/* When each allowance will be whole again. A flood of allowed requests cannot hide a denial. */
static int64_t allowed_whole_ms;
static int64_t others_whole_ms;

static uint64_t dropped;
static int64_t dropped_due_ms;

void
gateway_send(const Egress__Up *message)
{
    uplink_send(message);
}

static void
send_decision(Egress__Decision *decision)
{
    Egress__Up message = EGRESS__UP__INIT;

    decision->time_ms = clock_wall_ms();
    message.body_case = EGRESS__UP__BODY_DECISION;
    message.decision = decision;
    uplink_queue(&message);

    bool is_one_of_many = decision->verdict == EGRESS__VERDICT__VERDICT_ALLOWED &&
                          allowed_whole_ms - loop_now() > BATCH_AFTER * MS_PER_DECISION;
    if (is_one_of_many)
        (void)task_due(task, loop_now() + BATCH_MS);
    else
        uplink_flush();
}

static void
report_dropped(void)
{
    Egress__Decision decision = EGRESS__DECISION__INIT;
    cleanup_free char *reason =
        xasprintf("%ju decisions came too fast to be logged", (uintmax_t)dropped);

    decision.dropped = dropped;
    decision.reason = reason;
    dropped = 0;
    send_decision(&decision);
}

static bool
receive_one(void)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_frame_fds struct frame_fds fds = { 0 };
    const Egress__Down *message = uplink_receive(&egress__down__descriptor, &arena, &fds);

    if (message != NULL)
        deliver(message, &fds);
    return message != NULL;
}

static void
run(UNUSED void *context)
{
    while (receive_one())
        continue;

    uplink_flush();
    if (dropped > 0 && uplink_backlog() < MAX_BACKLOG && task_due(task, dropped_due_ms))
        report_dropped();
}

void
gateway_open(int fd, void (*received)(const Egress__Down *, struct frame_fds *))
{
    deliver = received;
    task = task_new(run, NULL);
    uplink_open("nacre-egress", fd, task, false);
}

static bool
spend(int64_t *whole_ms)
{
    if (*whole_ms - loop_now() >= DECISION_BURST * MS_PER_DECISION ||
        uplink_backlog() >= MAX_BACKLOG)
        return false;

    *whole_ms = MAX(*whole_ms, loop_now()) + MS_PER_DECISION;
    return true;
}

static Egress__Verdict
verdict_of(enum ruling_kind kind)
{
    switch (kind) {
    case RULING_ALLOWED:
        return EGRESS__VERDICT__VERDICT_ALLOWED;
    case RULING_AUDITED:
        return EGRESS__VERDICT__VERDICT_AUDITED;
    case RULING_SERVER_FAILED:
    case RULING_SERVER_LATE:
        return EGRESS__VERDICT__VERDICT_FAILED;
    default:
        return EGRESS__VERDICT__VERDICT_DENIED;
    }
}

void
gateway_report(const struct subject *subject, const struct ruling *ruling)
{
    static const Egress__Gap gaps[] = {
        [POLICY_GAP_CONNECTION] = EGRESS__GAP__GAP_CONNECTION,
        [POLICY_GAP_REQUEST] = EGRESS__GAP__GAP_REQUEST,
        [POLICY_GAP_ADDRESS] = EGRESS__GAP__GAP_ADDRESS,
    };
    Egress__Decision decision = EGRESS__DECISION__INIT;
    char binary[MAX_TEXT_SIZE], path[MAX_TEXT_SIZE], address[ADDRESS_TEXT_SIZE] = "";

    if (!spend(ruling->kind == RULING_ALLOWED ? &allowed_whole_ms : &others_whole_ms)) {
        if (dropped++ == 0) {
            dropped_due_ms = loop_now() + DROPPED_DELAY_MS;
            (void)task_due(task, dropped_due_ms);
        }
        return;
    }

    text_escape(binary, sizeof(binary), subject->connection.binary);
    text_escape(path, sizeof(path), subject->path != NULL ? subject->path : "");
    if (ruling->gap == POLICY_GAP_ADDRESS)
        address_format(&ruling->address, address);

    decision.verdict = verdict_of(ruling->kind);
    decision.binary = binary;
    decision.pid = subject->pid;
    decision.host = subject->connection.host;
    decision.port = subject->connection.port;
    decision.method = subject->method != NULL ? subject->method : "";
    decision.path = path;
    decision.rule = ruling->rule;
    decision.reason = ruling->reason;
    decision.is_about_content = ruling->is_about_content;
    decision.gap = gaps[ruling->gap];
    decision.address = address;
    send_decision(&decision);
}
