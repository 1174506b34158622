/* The overview's figures and the geometry of its charts, in hundredths of a chart's size. */
#include "common/clock.h"
#include "warden/store/request_stats.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

#include <sys/param.h>
#include <time.h>

#define PERCENT "%.2f%%"
enum { RULES_SHOWN = 10 };

static const struct period {
    const char *key, *label;
    int64_t step_ms;
    size_t steps;
    const char *step_label;
} periods[] = {
    {"24h", "24 hours", HOUR_MS, 24, "an hour"},
    {"7d", "7 days", 6 * HOUR_MS, 28, "6 hours"},
    {"30d", "30 days", DAY_MS, 30, "a day"},
};

static bool read_period(struct exchange *x, const struct period **out, struct error *err)
{
    struct str key = {0};
    if (!exchange_query(x, "period", &key, err))
        return false;
    for (*out = periods; *out < periods + ARRAY_LEN(periods); ++*out)
        if (!key.ptr || str_is(key, (*out)->key))
            return true;
    return fail(err, ERR_INVALID, "The period is one of 24h, 7d and 30d.");
}

static void put_periods(struct doc data, const struct period *chosen)
{
    doc_text(data, "step", chosen->step_label);
    const struct doc list = doc_array(data, "periods");
    for (size_t i = 0; i < ARRAY_LEN(periods); i++) {
        const struct doc item = doc_object(list, NULL);
        doc_text(item, "key", periods[i].key);
        doc_text(item, "label", periods[i].label);
        doc_bool(item, "chosen", &periods[i] == chosen);
    }
}

static void put_step_start(struct doc data, const char *key, const struct period *period,
                           int64_t since, size_t step)
{
    const time_t seconds = (since + (int64_t)step * period->step_ms) / SECOND_MS;
    struct tm utc = {0};
    char text[32] = "";
    gmtime_r(&seconds, &utc);
    strftime(text, sizeof text, period->step_ms < DAY_MS ? "%b %d, %H:%M" : "%b %d", &utc);
    doc_text(data, key, text);
}

/* One among millions is still seen. */
static double share(int64_t count, int64_t most)
{
    return count > 0 ? MAX(100.0 * (double)count / (double)most, 2.0) : 0;
}

static void put_chart(struct doc data, const struct request_stats_step *steps, size_t count,
                      int verdict)
{
    static const char *const names[REQUEST_STATS_VERDICTS] = {"allowed", "asked", "denied",
                                                              "invalid"};
    int64_t total = 0, peak = 0;
    for (size_t i = 0; i < count; i++) {
        total += steps[i].counts[verdict];
        peak = MAX(peak, steps[i].counts[verdict]);
    }
    const double pitch = 100.0 / (double)count;
    const struct doc strip = doc_object(data, NULL);
    doc_text(strip, "verdict", names[verdict]);
    doc_int(strip, "total", total);
    doc_int(strip, "peak", peak);
    doc_printf(strip, "width", PERCENT, 0.8 * pitch);
    const struct doc bars = doc_array(strip, "bars");
    for (size_t i = 0; i < count; i++) {
        const double height = share(steps[i].counts[verdict], peak);
        const struct doc bar = doc_object(bars, NULL);
        doc_printf(bar, "x", PERCENT, ((double)i + 0.1) * pitch);
        doc_printf(bar, "y", PERCENT, 100 - height);
        doc_printf(bar, "height", PERCENT, height);
    }
}

static void put_verdicts(struct doc data, const struct period *period, int64_t since,
                         const struct request_stats_step *steps)
{
    put_step_start(data, "since", period, since, 0);
    const struct doc strips = doc_array(data, "strips");
    for (int verdict = 0; verdict < REQUEST_STATS_VERDICTS; verdict++)
        put_chart(strips, steps, period->steps, verdict);

    const struct doc rows = doc_array(data, "steps");
    for (size_t i = 0; i < period->steps; i++) {
        const struct doc row = doc_object(rows, NULL);
        put_step_start(row, "start", period, since, i);
        const struct doc counts = doc_array(row, "counts");
        for (int verdict = 0; verdict < REQUEST_STATS_VERDICTS; verdict++)
            doc_int(counts, NULL, steps[i].counts[verdict]);
    }
}

static void put_band(struct doc data, const char *label, int64_t count, int64_t most)
{
    const struct doc band = doc_object(data, NULL);
    doc_text(band, "label", label);
    doc_int(band, "count", count);
    doc_printf(band, "width", PERCENT, share(count, most));
}

static void put_wait(struct doc data, const char *key, int64_t ms)
{
    doc_text(data, key, clock_format_span(MAX(ms - ms % SECOND_MS, SECOND_MS)).text);
}

static void put_waits(struct doc data, const struct request_stats_waits *waits)
{
    static const char *const labels[REQUEST_STATS_BANDS] = {
        "Under a minute", "1 to 5 minutes", "5 to 15 minutes", "15 to 60 minutes", "Over an hour"};
    int64_t answered = 0, most = waits->expired;
    for (size_t i = 0; i < REQUEST_STATS_BANDS; i++) {
        answered += waits->answered[i];
        most = MAX(most, waits->answered[i]);
    }
    doc_int(data, "answered", answered);
    put_wait(data, "median", waits->median_ms);
    put_wait(data, "ninetieth", waits->ninetieth_ms);
    const struct doc bands = doc_array(data, "bands");
    for (size_t i = 0; i < REQUEST_STATS_BANDS; i++)
        put_band(bands, labels[i], waits->answered[i], most);
    put_band(bands, "Expired unanswered", waits->expired, most);
}

static void put_rules(struct doc data, struct request_stats_rules rules)
{
    doc_bool(data, "has_rules", rules.count > 0);
    const struct doc list = doc_array(data, "rules");
    for (size_t i = 0; i < rules.count; i++) {
        const struct doc item = doc_object(list, NULL);
        doc_string(item, "rule", rules.items[i].id);
        doc_int(item, "asked", rules.items[i].asked);
        doc_int(item, "approved", rules.items[i].approved);
        doc_int(item, "denied", rules.items[i].denied);
        doc_printf(item, "width", PERCENT, share(rules.items[i].asked, rules.items[0].asked));
    }
}

bool overview_show(struct exchange *x, struct error *err)
{
    const struct period *period = NULL;
    CLEANUP(txn_end) struct txn txn = {0};
    if (!read_period(x, &period, err) || !txn_begin_snapshot(x->service->store, &txn, err))
        return false;

    /* The last step is the one that has begun. */
    const int64_t since =
        (txn.now / period->step_ms + 1 - (int64_t)period->steps) * period->step_ms;
    struct request_stats_step *steps = NULL;
    struct request_stats_waits waits = {0};
    struct request_stats_rules rules = {0};
    if (!request_stats_verdicts(&txn, x->account, since, period->step_ms, period->steps, &steps,
                                err) ||
        !request_stats_waits(&txn, x->account, since, &waits, err) ||
        !request_stats_rules(&txn, x->account, since, RULES_SHOWN, &rules, err) ||
        !txn_commit(&txn, err))
        return false;

    CLEANUP(doc_release) struct doc data = page_begin(x, "Overview");
    put_periods(data, period);
    put_verdicts(data, period, since, steps);
    put_waits(data, &waits);
    put_rules(data, rules);
    return page_send(x, MHD_HTTP_OK, "overview", data, err);
}
