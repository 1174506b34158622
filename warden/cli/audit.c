/* warden audit - list, count and show events. The other subcommands have files of their own. */
#include "common/log.h"
#include "common/program.h"
#include "common/text.h"
#include "warden/audit/query.h"
#include "warden/audit/render.h"
#include "warden/cli/audit_filter_help.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/print.h"
#include "warden/runtime/backoff.h"
#include "warden/store/audit_watermark.h"
#include "warden/store/request_events.h"
#include "warden/store/search_case.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum { PAGE = 1000, FOLLOW_PAUSE_MS = 250 };

#define FORMAT_HELP                                                 \
    "  --format FORM   table (default), json (JSON Lines) or csv\n" \
    "  --json          the same as --format json\n"                 \
    "  --config FILE   needs the setting postgres\n"

/* What they all take, but that `show` has no filter. */
struct flags {
    const char *config_path, *format, *of, *words[QUERY_FIELDS];
    bool as_json;
};

struct printer {
    enum render_form form;
    const struct search_filter *filter; /* NULL in a story */
    const struct grouping *by;
    struct str story; /* whose it is */
    int64_t printed, last;
};

/* Each page has a transaction of its own, so that memory stays flat and no snapshot grows old. */
struct listing {
    struct flags flags;
    struct search_filter filter;
    struct printer printer;
    struct database db;
    struct arena names; /* that the filter borrows */
};

static bool read_form(const struct flags *flags, enum render_form *form, struct error *err)
{
    const struct str name = str_from(flags->format ?: flags->as_json ? "json" : "table");
    if (!str_is_among(name, "table json csv") || (flags->as_json && !str_is(name, "json")))
        return fail(err, ERR_INVALID, "--format takes table, json or csv, and --json means json");
    *form = str_is(name, "json") ? RENDER_JSON : str_is(name, "csv") ? RENDER_CSV : RENDER_LINE;
    return true;
}

/* `own` has the command's own flags, and ends with a zeroed one. */
static bool read_flags(const char *usage, const struct option_spec *own, int argc, char **argv,
                       struct listing *listing, struct error *err)
{
    struct flags *flags = &listing->flags;
    struct search_filter *filter = &listing->filter;
    struct option_spec specs[QUERY_FIELDS + 8] = {
        {"config", .value = &flags->config_path},
        {"format", .value = &flags->format},
        {"json", .given = &flags->as_json},
    };
    struct option_spec *spec = &specs[3];
    for (size_t i = 0; i < QUERY_FIELDS; i++)
        *spec++ = (struct option_spec){.name = query_field_name(i), .value = &flags->words[i]};
    while (own->name)
        *spec++ = *own++;
    REQUIRE(spec < specs + ARRAY_LEN(specs));
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct str words[QUERY_FIELDS];
    const char *wrong = "of";
    for (size_t i = 0; i < QUERY_FIELDS; i++)
        words[i] = str_from(flags->words[i]);
    if (!query_read_of(str_from(flags->of), filter, err) ||
        !query_read_filter(words, filter, &wrong, err))
        return fail(err, ERR_INVALID, "--%s %s", wrong, err->text);
    listing->printer.filter = filter;
    return read_form(flags, &listing->printer.form, err);
}

/* Leaves no transaction open. */
static bool listing_open(struct listing *listing, struct error *err)
{
    listing->names = arena_with_limit(MIB);
    if (!database_open(&listing->db, listing->flags.config_path, DATABASE_READ, err))
        return false;
    txn_end(&listing->db.txn);
    return search_case_adopt(listing->db.store, &listing->names, &listing->filter, err);
}

static void listing_close(struct listing *listing)
{
    arena_release(&listing->names);
    database_close(&listing->db);
}

static bool read_number(const char *flag, const char *text, int64_t *out, struct error *err)
{
    return !text || (str_to_int(str_from(text), out) && *out >= 0) ||
           fail(err, ERR_INVALID, "--%s takes a whole number from 0", flag);
}

static bool print_heading(const struct printer *printer, struct error *err)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
    if (printer->by)
        render_count_heading(&out, render_unit(printer->filter), printer->by, printer->form);
    else if (printer->filter && printer->filter->of_requests)
        render_request_heading(&out, printer->form);
    else
        render_heading(&out, printer->form);
    return print_text(&out, err);
}

static bool print_event(const struct stored_event *event, void *context, struct error *err)
{
    struct printer *printer = context;
    CLEANUP(buf_release) struct buf out = buf_with_limit(RENDER_BYTES);
    render_event(&out, event, printer->form);
    if (printer->form == RENDER_WHOLE && !str_equal(event->event.request, printer->story)) {
        buf_add_text(&out, "    taken over from the replaced request ");
        text_add_visible(&out, event->event.request, TEXT_ONE_LINE);
        buf_add_byte(&out, '\n');
    }
    if (!print_text(&out, err))
        return fail_context(err, "event number %" PRId64, event->number);
    printer->printed++;
    printer->last = event->number;
    return true;
}

static bool print_onward(struct listing *listing, struct search_range range, int64_t limit,
                         struct error *err)
{
    range.oldest_first = true;
    while (!search_is_over(&range) && limit > 0) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct event_numbers found = {0};
        if (!txn_begin_snapshot(listing->db.store, &txn, err) ||
            !search_find(&txn, &listing->filter, &range, (size_t)MIN(limit, PAGE), &found, err) ||
            !stored_event_each(&txn, found, print_event, &listing->printer, err))
            return false;
        limit -= (int64_t)found.count;
    }
    return true;
}

static bool print_latest(struct listing *listing, struct search_range range, int64_t limit,
                         struct error *err)
{
    int64_t latest[PAGE], oldest = range.before, count = 0;
    for (struct search_range rest = range; !search_is_over(&rest) && count < limit;) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct event_numbers found = {0};
        if (!txn_begin_snapshot(listing->db.store, &txn, err) ||
            !search_find(&txn, &listing->filter, &rest, (size_t)MIN(limit - count, PAGE), &found,
                         err))
            return false;
        for (size_t i = 0; i < found.count; i++) {
            oldest = found.items[i];
            if (++count <= PAGE)
                latest[PAGE - count] = oldest;
        }
    }
    if (count > PAGE) { /* too many to remember, so they are found again */
        range = (struct search_range){.after = oldest - 1, .before = latest[PAGE - 1] + 1};
        return print_onward(listing, range, INT64_MAX, err);
    }
    CLEANUP(txn_end) struct txn txn = {0};
    const struct event_numbers numbers = {latest + PAGE - count, (size_t)count};
    return txn_begin_snapshot(listing->db.store, &txn, err) &&
           stored_event_each(&txn, numbers, print_event, &listing->printer, err);
}

/* An outage is waited out, and then nothing is printed twice. */
static bool follow(struct listing *listing, int64_t after, struct error *err)
{
    struct backoff backoff = {.task = "following"};
    while (fflush(stdout) == 0) {
        int64_t watermark = 0;
        after = MAX(after, listing->printer.last);
        if (audit_watermark_find(listing->db.store, after, &watermark, err) &&
            print_onward(listing, (struct search_range){.after = after, .before = watermark + 1},
                         INT64_MAX, err)) {
            after = watermark;
            backoff_over(&backoff);
        } else if (err->kind == ERR_RETRY) {
            backoff_wait(&backoff, err);
        } else {
            return false;
        }
        if (fflush(stdout) == 0 && !program_pause(FOLLOW_PAUSE_MS))
            return true;
    }
    return fail_errno(err, "cannot write");
}

/* Whoever goes on from the last number that was printed must find nothing new before it. */
static bool stop_at_watermark(struct store *store, struct search_range *range, struct error *err)
{
    int64_t watermark = -1;
    while (watermark < 0)
        if (!audit_watermark_find(store, -1, &watermark, err))
            return false;
    range->before = MIN(range->before, watermark + 1);
    return true;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit list [FILTER...] [--limit N] [--follow] [--format FORM]\n"
        "\n"
        "Prints the latest events, oldest first: time, kind, request, agent, tool and a summary.\n"
        "\n"
        "  --limit N       default 50; 0 for all\n"
        "  --before N      the latest before the event with this number\n"
        "  --after N       the first after it\n"
        "  --follow        then print each new event, until stopped\n" FORMAT_HELP AUDIT_FILTER_HELP
        "\n"
        "Example: warden audit list --agent worker --status denied --since 2h\n";
    const char *limit_text = "50", *before = NULL, *after = NULL;
    bool follows = false;
    const struct option_spec own[] = {
        {"limit", .value = &limit_text},
        {"before", .value = &before},
        {"after", .value = &after},
        {"follow", .given = &follows},
        {0},
    };
    struct error err = {0};
    CLEANUP(listing_close) struct listing listing = {0};
    struct search_range range = SEARCH_ALL;
    int64_t limit = 0;
    if (!read_flags(usage, own, argc, argv, &listing, &err) ||
        !read_number("limit", limit_text, &limit, &err) ||
        !read_number("before", before, &range.before, &err) ||
        !read_number("after", after, &range.after, &err) ||
        (follows && (before || listing.filter.until) &&
         !fail(&err, ERR_INVALID, "--follow has no end; leave --before and --until out")))
        return options_fail(EXIT_USAGE, &err);

    const bool takes_all = limit == 0 || (after && follows);
    if (!listing_open(&listing, &err) ||
        ((follows || after) && !stop_at_watermark(listing.db.store, &range, &err)) ||
        !print_heading(&listing.printer, &err) ||
        !(takes_all || after ? print_onward : print_latest)(&listing, range,
                                                            takes_all ? INT64_MAX : limit, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (follows) {
        program_catch_stop();
        return follow(&listing, MAX(range.after, range.before - 1), &err)
                   ? EXIT_DONE
                   : options_fail(EXIT_NOT_DONE, &err);
    }
    if (!listing.printer.printed && listing.printer.form == RENDER_LINE)
        log_info("no event matches");
    return EXIT_DONE;
}

static bool print_request(const struct request_record *record, void *context, struct error *err)
{
    struct printer *printer = context;
    CLEANUP(buf_release) struct buf out = buf_with_limit(RENDER_BYTES);
    render_request(&out, record, printer->form);
    printer->printed++;
    return print_text(&out, err);
}

/* Narrows the range to the latest so many matches. */
static bool find_latest(struct listing *listing, int64_t limit, struct request_range *range,
                        struct error *err)
{
    struct request_range rest = {0};
    range->is_over = true;
    while (!rest.is_over && limit > 0) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct str_list ids = {0};
        if (!txn_begin_snapshot(listing->db.store, &txn, err) ||
            !request_search_find(&txn, &listing->filter, &rest, (size_t)MIN(limit, PAGE), &ids,
                                 err))
            return false;
        if (ids.count)
            request_search_start_at(range, ids.items[ids.count - 1]);
        limit -= (int64_t)ids.count;
    }
    return true;
}

static bool print_requests(struct listing *listing, int64_t limit, struct error *err)
{
    const struct record_reader reader = {.visit = print_request, .context = &listing->printer};
    struct request_range range = {.oldest_first = true};
    if (limit && !find_latest(listing, limit, &range, err))
        return false;
    for (int64_t left = limit ?: INT64_MAX; !range.is_over && left > 0;) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct str_list ids = {0};
        if (!txn_begin_snapshot(listing->db.store, &txn, err) ||
            !request_search_find(&txn, &listing->filter, &range, (size_t)MIN(left, PAGE), &ids,
                                 err) ||
            !request_record_each(&txn, ids, &reader, err))
            return false;
        left -= (int64_t)ids.count;
    }
    return true;
}

static int run_requests(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit requests [FILTER...] [--limit N] [--format FORM]\n"
        "\n"
        "Prints the latest requests as they stand now, oldest first: time, status, id, agent,\n"
        "session, tool, rule, who decided, what was asked and the reason. --actor, --kind and\n"
        "--text have to fit one of a request's events.\n"
        "\n"
        "  --limit N       default 50; 0 for all\n" FORMAT_HELP AUDIT_FILTER_HELP "\n"
        "Example: warden audit requests --status rejected --text ZFA04Y\n";
    const char *limit_text = "50";
    const struct option_spec own[] = {{"limit", .value = &limit_text}, {0}};
    struct error err = {0};
    CLEANUP(listing_close) struct listing listing = {.filter.of_requests = true};
    int64_t limit = 0;
    if (!read_flags(usage, own, argc, argv, &listing, &err) ||
        !read_number("limit", limit_text, &limit, &err))
        return options_fail(EXIT_USAGE, &err);

    if (!listing_open(&listing, &err) || !print_heading(&listing.printer, &err) ||
        !print_requests(&listing, limit, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (!listing.printer.printed && listing.printer.form == RENDER_LINE)
        log_info("no request matches");
    return EXIT_DONE;
}

static bool print_group(const struct str *values, int64_t count, void *context, struct error *err)
{
    const struct printer *printer = context;
    CLEANUP(buf_release) struct buf out = buf_with_limit(RENDER_BYTES);
    render_count(&out, render_unit(printer->filter), printer->by, values, count, printer->form);
    return print_text(&out, err);
}

static int run_count(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit count [--of requests] [--by NAME,...] [FILTER...] [--format FORM]\n"
        "\n"
        "Counts events, or requests as they stand now.\n"
        "\n"
        "  --of WHAT       events (default) or requests\n"
        "  --by NAME,...   agent, session, tool, status, rule, approver, actor, kind, day, "
        "hour\n" FORMAT_HELP AUDIT_FILTER_HELP "\n"
        "Example: warden audit count --of requests --by agent,rule --status denied --since 7d\n";
    const char *by_text = NULL;
    struct grouping by = {0};
    CLEANUP(listing_close) struct listing listing = {.printer.by = &by};
    const struct option_spec own[] = {
        {"by", .value = &by_text}, {"of", .value = &listing.flags.of}, {0}};
    struct error err = {0};
    if (!read_flags(usage, own, argc, argv, &listing, &err) ||
        !(query_read_grouping(str_from(by_text), &listing.filter, &by, &err) ||
          fail(&err, ERR_INVALID, "--by %s", err.text)))
        return options_fail(EXIT_USAGE, &err);

    if (!listing_open(&listing, &err) ||
        !txn_begin_snapshot(listing.db.store, &listing.db.txn, &err) ||
        !print_heading(&listing.printer, &err) ||
        !search_count(&listing.db.txn, &listing.filter, &by, INT64_MAX, print_group,
                      &listing.printer, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (!listing.flags.of && listing.printer.form == RENDER_LINE && fflush(stdout) == 0)
        log_info("these are events; --of requests counts each request once, as it stands now");
    return EXIT_DONE;
}

static bool find_request(struct txn *txn, const char *name, const char *agent,
                         struct request_events *out, struct error *err)
{
    if (!request_events_find(txn, NULL, query_trim(str_from(name)), query_trim(str_from(agent)),
                             out, err))
        return fail(err, err->kind, "%s%s", err->text,
                    err->kind == ERR_INVALID && !agent ? "; choose one with --agent" : "");
    return out->events.count ||
           fail(err, ERR_INVALID, "the trail has no request \"%s\"%s%s; see `warden audit list`",
                name, agent ? " of the agent " : "", agent ?: "");
}

static int run_show(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit show ID [--agent NAME] [--format FORM]\n"
        "\n"
        "Prints every step of one request, whole. ID is the id that `warden audit list` shows, or\n"
        "the agent's own request_id.\n"
        "\n"
        "  --agent NAME    whose request_id it is, if several agents have used it\n" FORMAT_HELP
        "\n"
        "Example: warden audit show r-17\n";
    const char *agent = NULL;
    struct flags flags = {0};
    const struct option_spec specs[] = {
        {"config", .value = &flags.config_path},
        {"agent", .value = &agent},
        {"format", .value = &flags.format},
        {"json", .given = &flags.as_json},
        {0},
    };
    const char *name = options_parse(&(struct options){usage, specs, 1, 1}, argc, argv)[0];
    struct error err = {0};
    struct printer printer = {0};
    if (!read_form(&flags, &printer.form, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(database_close) struct database db = {0};
    struct request_events request;
    if (!database_open(&db, flags.config_path, DATABASE_READ, &err) ||
        !find_request(&db.txn, name, agent, &request, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (printer.form == RENDER_LINE) {
        printer.form = RENDER_WHOLE;
        printer.story = request.id;
        fputs("request ", stdout);
        text_print(request.id, TEXT_ONE_LINE);
        fputs(" of the agent ", stdout);
        text_print(request.agent, TEXT_ONE_LINE);
        putchar('\n');
    }
    if (!print_heading(&printer, &err) ||
        !stored_event_each(&db.txn, request.events, print_event, &printer, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

int cmd_audit(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"requests", "find requests, with their status and who decided", run_requests},
        {"list", "find events, or follow them", run_list},
        {"count", "count requests or events, in groups", run_count},
        {"show", "print every step of one request", run_show},
        {"verify", "check that no record was changed", cmd_audit_verify},
        {"export", "print the whole trail, to be verified elsewhere", cmd_audit_export},
        {"prune", "move old events to an archive", cmd_audit_prune},
        {"erase", "erase the content of requests", cmd_audit_erase},
        {0},
    };
    return options_dispatch("warden audit", table, argc, argv);
}
