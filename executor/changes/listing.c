#include "executor/changes/listing.h"

#include "common/clock.h"
#include "executor/changes/diff.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LIST_BYTES (800 * KIB)  /* of the JSON without diffs */
#define DIFFS_BYTES (512 * KIB) /* up to which diffs are added to it */
#define KEPT_DIFFS_BYTES (64 * MIB)
#define LARGEST_TEXT (16 * MIB)
enum { DIFFS_MS = 5000, MOST_NAMES = 200, SUMMARY_FILES = 200 };

enum verb { ADDED, MODIFIED, DELETED };
static const char *const verbs[] = {"added", "modified", "deleted"};

struct line {
    const struct change *change;
    struct entry before, after;
    size_t holds; /* if it sums up an ignored folder: how many files */
    struct str target;
    struct diff diff;
};

struct listing {
    const struct change_set *set;
    const struct listing_options *options;
    struct filter *filter;
    struct line *lines;
    size_t count, shown, ignored;
    int64_t totals[ARRAY_LEN(verbs)], bytes;
};

void listing_skip_masked_names(struct change_set *set, struct filter *filter)
{
    for (struct change *change = set->changes; change < set->changes + set->count; change++)
        if (change->fate == CHANGE_TAKEN && !change->is_git_data && !set->all &&
            !filter_passes(filter, change->name))
            change->why = "its name holds what looks like a secret";
}

static enum verb verb_of(const struct line *line)
{
    return !line->before.mode ? ADDED : line->after.mode ? MODIFIED : DELETED;
}

static bool add_line(struct listing *listing, const struct change *change, struct entry before,
                     struct entry after, struct error *err)
{
    struct line *line = ARENA_PUSH(listing->set->arena, listing->lines, listing->count, err);
    if (line)
        *line = (struct line){change, before, after, .holds = 0};
    return line;
}

/* A file that becomes a folder, or the reverse, is one deletion and one addition. */
static bool add_lines(struct listing *listing, const struct change *change, struct error *err)
{
    const struct entry before = change->step.before, after = change->step.after, none = {0};
    if (!before.mode || !after.mode || S_ISDIR(before.mode) == S_ISDIR(after.mode))
        return add_line(listing, change, before, after, err);
    return ((S_ISDIR(before.mode) && change->has_children) ||
            add_line(listing, change, before, none, err)) &&
           ((S_ISDIR(after.mode) && change->has_children) ||
            add_line(listing, change, none, after, err));
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    const int order = str_compare(a->change->name, b->change->name);
    return order ? order : (int)verb_of(b) - (int)verb_of(a);
}

static bool collect(struct listing *listing, struct error *err)
{
    const struct change_set *set = listing->set;
    for (size_t i = 0; i < set->count; i++) {
        const struct change *change = &set->changes[i];
        const struct step *step = &change->step;
        listing->ignored +=
            change->fate == CHANGE_IGNORED && !change->has_children && !git_is_inside(change->name);
        if (set->all && change->is_ignored && change->has_children && change->holds_taken) {
            if (!add_line(listing, change, step->before, step->after, err))
                return false;
            struct line *line = &listing->lines[listing->count - 1];
            while (i + 1 < set->count && plan_is_beneath(set->changes[i + 1].name, change->name)) {
                const struct change *inner = &set->changes[++i];
                line->holds += inner->fate == CHANGE_TAKEN && !inner->has_children;
                listing->bytes += inner->fate == CHANGE_TAKEN ? inner->step.after.size : 0;
            }
        } else if (change->fate == CHANGE_TAKEN && !step->is_unlisted &&
                   !add_lines(listing, change, err)) {
            return false;
        }
    }
    if (listing->count)
        qsort(listing->lines, listing->count, sizeof *listing->lines, compare_lines);
    for (const struct line *line = listing->lines; line < listing->lines + listing->count; line++) {
        listing->totals[verb_of(line)]++;
        listing->bytes += line->after.size;
    }
    return true;
}

/* Diffs */

struct text {
    struct buf bytes;
    int64_t lines;
    bool is_open, is_binary; /* the first: its last line has no end */
};

static void text_release(struct text *text)
{
    buf_release(&text->bytes);
}

static bool add_to_text(void *context, struct str bytes)
{
    struct text *text = context;
    buf_add(&text->bytes, bytes);
    text->lines += (int64_t)str_count(bytes, STR("\n"));
    text->is_binary |= str_has(bytes, '\0');
    text->is_open = bytes.len ? !str_ends(bytes, STR("\n")) : text->is_open;
    return true;
}

static bool compare(const struct listing *listing, struct line *line, size_t room, int64_t deadline,
                    struct error *err)
{
    const struct change_set *set = listing->set;
    const struct step *step = &line->change->step;
    CLEANUP(text_release) struct text old = {.bytes = buf_with_limit(LARGEST_TEXT)};
    CLEANUP(text_release) struct text new = {.bytes = buf_with_limit(LARGEST_TEXT)};
    if (line->after.size && !change_set_content((void *)set, step, add_to_text, &new))
        return fail_errno(err, "cannot read %s", line->change->name.ptr);
    if (S_ISLNK(line->after.mode)) {
        if (!arena_copy_buf(set->arena, &new.bytes, &line->target, err))
            return false;
        buf_clear(&new.bytes);
    }
    struct entry now;
    if (S_ISREG(line->before.mode) &&
        (!entry_read(set->plan.roots[step->root].fd, step->path.ptr, add_to_text, &old, &now) ||
         !entry_equal(&now, &line->before))) {
        line->diff.is_cut = true; /* a conflict: the base is no more */
        return true;
    }
    struct str sides[2];
    struct error ignored;
    if (buf_finish(&old.bytes, &sides[0], &ignored) && buf_finish(&new.bytes, &sides[1], &ignored))
        return diff_make(set->arena, listing->filter, sides, room, deadline, &line->diff, err);
    line->diff.is_binary = old.is_binary || new.is_binary;
    if (!line->diff.is_binary && strcmp(line->before.digest.hex, line->after.digest.hex) != 0)
        line->diff =
            (struct diff){new.lines + new.is_open, old.lines + old.is_open, .is_cut = true};
    return true;
}

static int by_size(const void *left, const void *right)
{
    const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
    const int64_t sizes[] = {a->diff.hunks.len ? (int64_t)a->diff.hunks.len : a->after.size,
                             b->diff.hunks.len ? (int64_t)b->diff.hunks.len : b->after.size};
    return sizes[0] != sizes[1] ? (sizes[0] > sizes[1]) - (sizes[0] < sizes[1]) : (a > b) - (a < b);
}

/* Small files first, so that a large one cannot use up their time. */
static bool compare_all(const struct listing *listing, struct line **order, int64_t time_ms,
                        struct error *err)
{
    const int64_t deadline = clock_monotonic_ms() + MIN(DIFFS_MS, time_ms / 2);
    size_t room = listing->options->diffs == LISTING_NO_DIFFS ? 0 : KEPT_DIFFS_BYTES;
    qsort(order, listing->shown, sizeof(struct line *), by_size);
    for (size_t i = 0; i < listing->shown; i++) {
        if (!order[i]->holds && !compare(listing, order[i], MIN(room, DIFFS_BYTES), deadline, err))
            return false;
        room -= order[i]->diff.hunks.len;
    }
    return true;
}

static void cut_diffs(const struct listing *listing, struct line **order, size_t room)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(8 * DIFFS_BYTES);
    qsort(order, listing->shown, sizeof(struct line *), by_size);
    for (size_t i = 0; i < listing->shown; i++) {
        struct diff *diff = &order[i]->diff;
        if (!diff->hunks.len)
            continue;
        buf_clear(&json);
        json_put_string(&json, "diff", diff->hunks);
        json_put_string(&json, "path", order[i]->change->name);
        json_put_string(&json, "path", order[i]->change->name); /* as in the text's heading */
        diff->is_cut = json.len > room;
        room -= diff->is_cut ? 0 : json.len;
        diff->hunks.len = diff->is_cut ? 0 : diff->hunks.len;
    }
}

/* JSON */

static void put_count(struct buf *out, const char *key, int64_t count)
{
    if (count)
        json_put_int(out, key, count);
}

static void put_flag(struct buf *out, const char *key, bool flag)
{
    if (flag)
        json_put_bool(out, key, true);
}

static void put_mode(struct buf *out, const char *key, mode_t mode)
{
    char digits[8];
    snprintf(digits, sizeof digits, "%03o", mode & ACCESSPERMS);
    json_put_text(out, key, digits);
}

/* Filtered before it is spelled, which would hide a secret from the filter. */
static void add_raw(struct filter *filter, struct buf *out, struct str raw)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    struct marked rest;
    struct error ignored;
    if (!filter_mark(filter, &arena, raw, &rest, &ignored)) {
        buf_add_text(out, FILTER_MASK);
        return;
    }
    for (struct str run; rest.bytes.len;)
        entry_add_name(out, marked_take_run(&rest, &run) ? STR(FILTER_MASK) : run);
}

static void put_raw(void *filter, struct buf *out, const char *key, struct str raw)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    add_raw(filter, &text, raw);
    json_put_string(out, key, (struct str){text.ptr, text.len});
    out->state = text.state == BUF_OK ? out->state : text.state;
}

static bool becomes_executable(const struct line *line)
{
    const mode_t bits = S_IXUSR | S_IXGRP | S_IXOTH;
    return S_ISREG(line->after.mode) && (line->after.mode & bits) &&
           !(S_ISREG(line->before.mode) && (line->before.mode & bits));
}

static bool changes_mode(const struct line *line)
{
    return line->before.mode && !S_ISLNK(line->before.mode) && line->after.mode &&
           !S_ISLNK(line->after.mode) && ((line->before.mode ^ line->after.mode) & ACCESSPERMS);
}

static bool has_notable_mode(const struct line *line)
{
    const mode_t mode = line->after.mode, usual = S_ISDIR(mode) ? 0755 : 0644;
    const bool is_new = !line->before.mode || S_ISLNK(line->before.mode);
    return changes_mode(line) ||
           (is_new && mode && !S_ISLNK(mode) && (mode & ACCESSPERMS) != usual);
}

static void put_line(const struct listing *listing, const struct line *line, bool with_diff,
                     struct buf *out)
{
    const mode_t mode = line->after.mode ? line->after.mode : line->before.mode;
    json_open(out, NULL, '{');
    filter_put_string(listing->filter, out, "path", line->change->name);
    json_put_text(out, "change", verbs[verb_of(line)]);
    if (!S_ISREG(mode))
        json_put_text(out, "type", S_ISLNK(mode) ? "link" : "folder");
    if (line->target.len)
        put_raw(listing->filter, out, "target", line->target);
    put_count(out, "holds", (int64_t)line->holds);
    put_count(out, "plus", line->diff.plus);
    put_count(out, "minus", line->diff.minus);
    put_flag(out, "executable", becomes_executable(line));
    if (has_notable_mode(line))
        put_mode(out, "mode", line->after.mode);
    if (changes_mode(line))
        put_mode(out, "old_mode", line->before.mode);
    put_flag(out, "binary", line->diff.is_binary);
    put_flag(out, "masked", line->diff.is_masked);
    if (listing->options->diffs == LISTING_DIFFS_IN_JSON) {
        put_count(out, "bytes", line->after.size);
        json_put_optional(out, "diff", with_diff ? line->diff.hunks : STR(""));
        put_flag(out, "diff_cut", line->diff.is_cut || (!with_diff && line->diff.hunks.len));
    }
    json_close(out, '}');
}

/* Closes a list that was opened at `start`, or takes it back if it is empty. */
static void close_list(struct buf *out, size_t start)
{
    if (out->state == BUF_OK && out->ptr[out->len - 1] == '[')
        out->len = start;
    else
        json_close(out, ']');
}

static size_t open_list(struct buf *out, const char *key)
{
    const size_t start = out->len;
    json_open(out, key, '[');
    return start;
}

static bool is_listed_as(const struct change *change, enum change_fate fate)
{
    return change->fate == fate && !change->step.is_unlisted;
}

static void put_left_out(const struct listing *listing, struct buf *out)
{
    const struct change_set *set = listing->set;
    size_t start = open_list(out, "omitted");
    for (size_t i = 0; i < set->count; i++)
        if (is_listed_as(&set->changes[i], CHANGE_OMITTED))
            filter_put_string(listing->filter, out, NULL, set->changes[i].name);
    close_list(out, start);

    start = open_list(out, "skipped");
    for (size_t i = 0, count = 0; i < set->count && count < MOST_NAMES; i++) {
        if (!is_listed_as(&set->changes[i], CHANGE_SKIPPED))
            continue;
        json_open(out, NULL, '{');
        filter_put_string(listing->filter, out, "path", set->changes[i].name);
        json_put_text(out, "why", set->changes[i].why);
        json_close(out, '}');
        count++;
    }
    close_list(out, start);

    start = open_list(out, "conflicts");
    for (size_t i = 0; i < MIN(set->conflict_count, MOST_NAMES); i++)
        filter_put_string(listing->filter, out, NULL, set->conflicts[i]);
    close_list(out, start);
}

static void put_changes(const struct listing *listing, bool with_diffs, struct buf *out)
{
    const struct change_set *set = listing->set;
    buf_clear(out);
    json_open(out, NULL, '{');
    json_put_text(out, "digest",
                  DIGEST_OF_LINES(listing->options->salt, str_from(set->findings.hex)).hex);
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        json_put_int(out, verbs[i], listing->totals[i]);
    json_put_int(out, "bytes", listing->bytes);
    json_put_int(out, "ignored", (int64_t)listing->ignored);
    put_count(out, "unlisted", (int64_t)(listing->count - listing->shown));
    json_open(out, "files", '[');
    for (size_t i = 0; i < listing->shown; i++)
        put_line(listing, &listing->lines[i], with_diffs, out);
    json_close(out, ']');
    put_left_out(listing, out);
    const size_t start = open_list(out, "git");
    for (size_t i = 0; set->roots && i < set->plan.root_count; i++)
        git_put(set->roots[i].git, set->plan.roots[i].at,
                (struct git_writer){put_raw, listing->filter}, out);
    close_list(out, start);
    json_close(out, '}');
}

/* Words, from the JSON, so that the two cannot differ */

static void say_file(const struct json *file, struct buf *out)
{
    static const char *const notes[][2] = {{"type", " "},         {"target", " to "},
                                           {"plus", " +"},        {"minus", " -"},
                                           {"old_mode", " was "}, {"mode", " mode "}};
    buf_printf(out, "%-8s %s", json_get_string(file, "change").ptr,
               json_get_string(file, "path").ptr);
    const size_t plain_len = out->len;
    for (size_t i = 0; i < ARRAY_LEN(notes); i++)
        if (json_get(file, notes[i][0]))
            buf_printf(out, "%s%s%s", out->len == plain_len ? " " : "", notes[i][1],
                       json_get(file, notes[i][0])->text.ptr);
    buf_add_text(out, json_get(file, "executable") ? " executable" : "");
    buf_add_text(out, json_get(file, "binary") ? " binary\n" : "\n");
}

static void say_changes(const struct listing *listing, const struct json *changes, struct buf *out)
{
    if (listing->count || json_get(changes, "git"))
        buf_printf(out, "%s: %" PRId64 " added, %" PRId64 " modified, %" PRId64 " deleted.\n",
                   listing->options->verb, listing->totals[ADDED], listing->totals[MODIFIED],
                   listing->totals[DELETED]);
    else
        buf_add_text(out, "No changes.\n");
    JSON_EACH (file, json_get(changes, "files"))
        say_file(file, out);
    if (listing->shown < listing->count)
        buf_printf(out, "... and %zu more. Name `paths` to see a part.\n",
                   listing->count - listing->shown);
    JSON_EACH (checkout, json_get(changes, "git")) {
        buf_printf(out, "git's data in %s\n", json_get_string(checkout, "path").ptr);
        JSON_EACH (commit, json_get(checkout, "commits"))
            buf_printf(out, "commit   %.12s %.*s\n", json_get_string(commit, "id").ptr,
                       STR_ARG(json_get_string(commit, "subject")));
    }
    JSON_EACH (name, json_get(changes, "omitted"))
        buf_printf(out, "Left out by an approver, and still staged: %s\n", name->text.ptr);
    JSON_EACH (item, json_get(changes, "skipped"))
        buf_printf(out, "Never applied: %s (%s)\n", json_get_string(item, "path").ptr,
                   json_get_string(item, "why").ptr);
    JSON_EACH (name, json_get(changes, "conflicts"))
        buf_printf(out, "Conflict, changed in the real folder: %s\n", name->text.ptr);
    if (listing->ignored)
        buf_printf(out, "Files that git ignores, and that are not listed: %zu.\n",
                   listing->ignored);
}

static void say_diffs(const struct listing *listing, struct buf *out)
{
    for (const struct line *line = listing->lines; line < listing->lines + listing->shown; line++) {
        const char *name = line->change->name.ptr;
        if (line->diff.is_cut)
            buf_printf(out, "\nThe diff of %s is not shown.\n", name);
        if (!line->diff.hunks.len)
            continue;
        buf_printf(out, "\n--- %s\n+++ %s\n", line->before.mode ? name : "/dev/null",
                   line->after.mode ? name : "/dev/null");
        buf_add(out, line->diff.hunks);
    }
}

static bool too_many(const struct listing *listing, struct error *err)
{
    return fail(err, ERR_INVALID,
                "%zu changed files are too many to be listed at once; name a part in `paths`",
                listing->count);
}

bool listing_make(const struct change_set *set, const struct listing_options *options,
                  struct report *report, struct str *text, struct error *err)
{
    struct listing listing = {.set = set, .options = options, .filter = report->filter};
    if (!collect(&listing, err))
        return false;
    if (listing.count > LISTING_MAX_FILES && !options->may_summarise)
        return too_many(&listing, err);
    listing.shown = listing.count > LISTING_MAX_FILES ? SUMMARY_FILES : listing.count;
    struct line **order = arena_alloc(set->arena, listing.shown, sizeof(struct line *), err);
    if (!order)
        return false;
    for (size_t i = 0; i < listing.shown; i++)
        order[i] = &listing.lines[i];
    if (set->roots && !compare_all(&listing, order, report->spec->time_ms, err))
        return false;

    CLEANUP(buf_release) struct buf json = buf_with_limit(LIST_BYTES);
    CLEANUP(buf_release) struct buf words = buf_with_limit(16 * MIB);
    const size_t compared = listing.shown;
    put_changes(&listing, false, &json);
    while (json.state != BUF_OK && options->may_summarise && listing.shown) {
        listing.shown /= 2;
        put_changes(&listing, false, &json);
    }
    struct str plain;
    const struct json *changes = NULL;
    if (!buf_finish(&json, &plain, err))
        return too_many(&listing, err);
    if (!json_parse(set->arena, plain, JSON_MESSAGE_DEPTH, &changes, err))
        return false;
    say_changes(&listing, changes, &words);

    const bool is_text = options->diffs == LISTING_DIFFS_IN_TEXT;
    const size_t room = is_text ? MIN(report->streams[0].capacity, DIFFS_BYTES) : DIFFS_BYTES;
    const size_t used = is_text ? words.len : json.len;
    for (size_t i = 0; listing.shown < compared && i < listing.shown; i++)
        order[i] = &listing.lines[i];
    cut_diffs(&listing, order, room - MIN(used, room));
    if (is_text)
        say_diffs(&listing, &words);
    else if (options->diffs == LISTING_DIFFS_IN_JSON)
        put_changes(&listing, true, &json);
    return arena_copy_buf(set->arena, &json, &report->changes, err) &&
           arena_copy_buf(set->arena, &words, text, err);
}
