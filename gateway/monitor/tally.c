#include "gateway/monitor/tally.h"

#include <inttypes.h>

#include "gateway/api/api.h"
#include "gateway/monitor/metric.h"

#define REQUESTS "openshell_server_grpc_requests_total"
#define DURATION "openshell_server_grpc_request_duration_seconds"
#define OPEN "nacre_grpc_open_calls"

#define N_CODES (ERROR_UNAUTHENTICATED + 1)

static const double bounds[] = { 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600 };

struct series {
    uint64_t count;
    double seconds;
    uint64_t within[COUNT(bounds)];
};

struct tally {
    uint64_t open;
    struct series *by_code[N_CODES]; /* each made when it is first needed */
};

/* One for each method, and a last for all other paths, since a caller can make those up. */
static struct tally *tallies;

static struct tally *
tally_at(size_t index)
{
    if (tallies == NULL)
        tallies = xcalloc(api_n_methods + 1, sizeof(*tallies));
    return &tallies[index];
}

static struct tally *
tally_of(const struct rpc_method *method)
{
    return tally_at(method == NULL ? api_n_methods : (size_t)(method - api_methods));
}

static const char *
name_at(size_t index)
{
    return index < api_n_methods ? api_methods[index].name : "unknown";
}

void
tally_began(const struct rpc_method *method)
{
    tally_of(method)->open++;
}

void
tally_ended(const struct rpc_method *method, enum error_code code, double seconds)
{
    struct tally *tally = tally_of(method);
    size_t slot = (size_t)code < N_CODES ? code : ERROR_UNKNOWN;

    tally->open--;
    if (tally->by_code[slot] == NULL)
        tally->by_code[slot] = xcalloc(1, sizeof(struct series));

    struct series *series = tally->by_code[slot];
    series->count++;
    series->seconds += seconds;
    for (size_t i = 0; i < COUNT(bounds); i++)
        series->within[i] += seconds <= bounds[i];
}

static void
write_count(struct buffer *page, const char *labels, const struct series *series)
{
    buffer_printf(page, REQUESTS "{%s} %" PRIu64 "\n", labels, series->count);
}

static void
write_histogram(struct buffer *page, const char *labels, const struct series *series)
{
    for (size_t i = 0; i < COUNT(bounds); i++)
        buffer_printf(page, DURATION "_bucket{%s,le=\"%g\"} %" PRIu64 "\n", labels, bounds[i],
                      series->within[i]);

    buffer_printf(page, DURATION "_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", labels, series->count);
    buffer_printf(page, DURATION "_sum{%s} %.6f\n", labels, series->seconds);
    buffer_printf(page, DURATION "_count{%s} %" PRIu64 "\n", labels, series->count);
}

static void
write_each_series(struct buffer *page,
                  void (*write)(struct buffer *, const char *labels, const struct series *))
{
    for (size_t i = 0; i <= api_n_methods; i++) {
        for (int code = 0; code < N_CODES; code++) {
            const struct series *series = tally_at(i)->by_code[code];

            if (series == NULL)
                continue;

            cleanup_free char *labels = xasprintf("method=\"%s\",code=\"%d\"", name_at(i), code);
            write(page, labels, series);
        }
    }
}

void
tally_write(struct buffer *page)
{
    metric_declare(page, REQUESTS, "counter", "Calls that have ended, by gRPC status.");
    write_each_series(page, write_count);

    metric_declare(page, DURATION, "histogram", "From a call's arrival to its end.");
    write_each_series(page, write_histogram);

    metric_declare(page, OPEN, "gauge", "Calls under way.");
    for (size_t i = 0; i <= api_n_methods; i++)
        buffer_printf(page, OPEN "{method=\"%s\"} %" PRIu64 "\n", name_at(i), tally_at(i)->open);
}
