/* metrics - histograms, and Prometheus's text format. A counter or a gauge is a plain atomic.
 *
 * Trust:   names and labels' values are written as they are, so they come from our own tables or
 *          are checked names. Nothing that an agent chooses may become a label.
 * Threads: any. Adding takes no lock and allocates nothing.
 */
#pragma once
#include "common/buf.h"

#include <stdatomic.h>

enum { HISTOGRAM_BUCKETS = 17 }; /* from 1 ms to an hour, and the rest */

/* Of lengths of time. Zeroed, it is empty. */
struct histogram {
    atomic_int_fast64_t counts[HISTOGRAM_BUCKETS], sum_ms;
};

void histogram_add(struct histogram *histogram, int64_t ms, int64_t times);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The samples of one name. `label` is NULL if there is only one. */
struct metric {
    struct buf *out;
    const char *name, *label;
};

/* The type is "counter", "gauge" or "histogram". */
struct metric metric_begin(struct buf *out, const char *type, const char *name, const char *label,
                           const char *help);
void metric_put(struct metric metric, const char *label_value, int64_t value);
void metric_put_histogram(struct metric metric, const char *label_value,
                          const struct histogram *histogram);
/* A name that has one sample. */
void metric_single(struct buf *out, const char *type, const char *name, int64_t value,
                   const char *help);
/* The version, and what Prometheus's own libraries say of a process. */
void metrics_put_process(struct buf *out);
