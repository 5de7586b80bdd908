#include "gateway/monitor/monitor.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "gateway/monitor/metric.h"
#include "gateway/monitor/pages.h"
#include "gateway/monitor/tally.h"
#include "gateway/rpc/drain.h"
#include "gateway/sandbox/sandbox.h"

static bool started;
static int64_t start_time_ms;

/* NULL if the gateway is ready. */
static const char *
why_not_ready(void)
{
    if (drain_has_begun())
        return "draining";
    if (!started)
        return "starting";
    return store_is_available() ? NULL : "database unavailable";
}

static unsigned
write_liveness(UNUSED struct buffer *body)
{
    return 200;
}

static unsigned
write_readiness(struct buffer *body)
{
    const char *reason = why_not_ready();

    if (reason == NULL)
        buffer_append_text(body, "{\"status\":\"healthy\"");
    else
        buffer_printf(body, "{\"status\":\"unhealthy\",\"reason\":\"%s\"", reason);
    buffer_printf(body, ",\"version\":\"%s\",\"checks\":{\"database\":{\"status\":\"%s\"}}}\n",
                  NACRE_VERSION, store_is_available() ? "healthy" : "unhealthy");
    return reason == NULL ? 200 : 503;
}

static void
write_sandboxes(struct buffer *body)
{
    const ProtobufCEnumDescriptor *phases = &sandbox_phase__descriptor;
    const ProtobufCEnumValue *last = &phases->values[phases->n_values - 1];
    cleanup_free size_t *counts = xcalloc((size_t)last->value + 1, sizeof(*counts));

    for (const struct sandbox *sandbox = NULL; (sandbox = sandbox_next(sandbox)) != NULL;)
        counts[sandbox->phase]++;

    metric_declare(body, "nacre_sandboxes", "gauge", "Sandboxes in each phase.");
    for (const ProtobufCEnumValue *phase = phases->values + 1; phase <= last; phase++)
        buffer_printf(body, "nacre_sandboxes{phase=\"%s\"} %zu\n",
                      text_after(phase->name, "SANDBOX_PHASE_"), counts[phase->value]);
}

static void
write_memory(struct buffer *body)
{
    cleanup_arena struct arena arena = { 0 };
    struct error ignored;
    const char *sizes = file_read_text(AT_FDCWD, "/proc/self/statm", KIB, &arena, &ignored);
    const char *resident = sizes == NULL ? NULL : strchr(sizes, ' ');

    if (resident != NULL)
        metric_write(body, "process_resident_memory_bytes", "gauge", "Resident memory.",
                     strtod(resident, NULL) * getpagesize());

    /* Freed memory stays resident for the next stream, so only this can tell a leak. */
    struct mallinfo2 heap = mallinfo2();
    metric_write(body, "nacre_heap_bytes", "gauge", "Memory that is allocated and not yet freed.",
                 (double)(heap.uordblks + heap.hblkhd));
}

static void
write_process(struct buffer *body)
{
    struct rlimit limit;
    struct stat descriptors;

    metric_write(body, "process_start_time_seconds", "gauge", "When the gateway started.",
                 (double)start_time_ms / 1000);
    metric_write(body, "process_cpu_seconds_total", "counter", "Processor time used.",
                 (double)clock() / CLOCKS_PER_SEC);
    write_memory(body);

    /* Linux 6.2 gives the count as the size. Listing them would hold the loop up. */
    if (stat("/proc/self/fd", &descriptors) == 0 && descriptors.st_size > 0)
        metric_write(body, "process_open_fds", "gauge", "Open descriptors.",
                     (double)descriptors.st_size);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        metric_write(body, "process_max_fds", "gauge", "The limit on open descriptors.",
                     (double)limit.rlim_cur);
}

static unsigned
write_metrics(struct buffer *body)
{
    metric_write(body, "nacre_ready", "gauge", "1 if /readyz succeeds.", why_not_ready() == NULL);
    metric_write(body, "openshell_server_readiness_database_healthy", "gauge",
                 "1 if the database can be reached.", store_is_available());
    write_sandboxes(body);
    tally_write(body);
    write_process(body);
    return 200;
}

int
monitor_open(const struct gateway_config *config, struct error *error)
{
    static const struct page health[] = {
        { "/healthz", "text/plain", write_liveness },
        { "/readyz", "application/json", write_readiness },
        { "/health", "application/json", write_readiness },
        { 0 },
    };
    static const struct page metrics[] = {
        { "/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics },
        { 0 },
    };
    const char *address = config->bind_address;

    start_time_ms = clock_wall_ms();
    if (config->health_port != 0 && pages_serve(address, config->health_port, health, error) < 0)
        return error_wrap(error, "--health-port");
    if (config->metrics_port != 0 && pages_serve(address, config->metrics_port, metrics, error) < 0)
        return error_wrap(error, "--metrics-port");
    return 0;
}

void
monitor_started(void)
{
    started = true;
}
