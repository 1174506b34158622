#include "common/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

static const int64_t bounds_ms[HISTOGRAM_BUCKETS - 1] = {
    1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000, 300000, 900000, 3600000};

void histogram_add(struct histogram *histogram, int64_t ms, int64_t times)
{
    size_t bucket = 0;
    while (bucket < ARRAY_LEN(bounds_ms) && ms > bounds_ms[bucket])
        bucket++;
    histogram->counts[bucket] += times;
    histogram->sum_ms += MAX(ms, 0) * times;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (from->counts[i])
            into->counts[i] += from->counts[i];
    if (from->sum_ms)
        into->sum_ms += from->sum_ms;
}

struct metric metric_begin(struct buf *out, const char *type, const char *name, const char *label,
                           const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    return (struct metric){out, name, label};
}

static void put_name(struct metric metric, const char *suffix, const char *label_value)
{
    buf_printf(metric.out, "%s%s", metric.name, suffix);
    if (metric.label)
        buf_printf(metric.out, "{%s=\"%s\"}", metric.label, label_value);
}

void metric_put(struct metric metric, const char *label_value, int64_t value)
{
    put_name(metric, "", label_value);
    buf_printf(metric.out, " %" PRId64 "\n", value);
}

void metric_put_histogram(struct metric metric, const char *label_value,
                          const struct histogram *histogram)
{
    int64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        count += histogram->counts[i];
        buf_printf(metric.out, "%s_bucket{", metric.name);
        if (metric.label)
            buf_printf(metric.out, "%s=\"%s\",", metric.label, label_value);
        if (i < ARRAY_LEN(bounds_ms))
            buf_printf(metric.out, "le=\"%g\"} %" PRId64 "\n", (double)bounds_ms[i] / 1000, count);
        else
            buf_printf(metric.out, "le=\"+Inf\"} %" PRId64 "\n", count);
    }
    put_name(metric, "_sum", label_value);
    buf_printf(metric.out, " %.3f\n", (double)histogram->sum_ms / 1000);
    put_name(metric, "_count", label_value);
    buf_printf(metric.out, " %" PRId64 "\n", count);
}

void metric_single(struct buf *out, const char *type, const char *name, int64_t value,
                   const char *help)
{
    metric_put(metric_begin(out, type, name, NULL, help), NULL, value);
}

static bool count_resident_pages(int64_t *pages)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return false;
    char word[24];
    const bool found = fscanf(file, "%*s %23s", word) == 1;
    fclose(file);
    return found && str_to_int(str_from(word), pages);
}

void metrics_put_process(struct buf *out)
{
    metric_put(metric_begin(out, "gauge", "warden_build_info", "version", "Always 1."),
               WARDEN_VERSION, 1);
    const struct metric cpu =
        metric_begin(out, "counter", "process_cpu_seconds_total", NULL, "CPU time spent.");
    buf_printf(out, "%s %.3f\n", cpu.name, (double)clock() / CLOCKS_PER_SEC);
    int64_t pages = 0;
    if (count_resident_pages(&pages))
        metric_single(out, "gauge", "process_resident_memory_bytes", pages * getpagesize(),
                      "Resident memory.");
}
