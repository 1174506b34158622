#include "warden/model/change_set.h"
#include "common/text.h"

#include <stdlib.h>

enum { NAMED_CONFLICTS = 10, NAMED_PATH_BYTES = 200 };

const struct json *change_set_of(const struct json *report)
{
    const struct json *changes = json_get(json_get(report, "output"), "changes");
    return json_is(changes, JSON_OBJECT) ? changes : NULL;
}

bool change_set_is_of_rows(const struct json *changes)
{
    return json_get(changes, "tables") != NULL;
}

static bool is_sql(const struct json *action)
{
    return str_is(json_get_string(json_get(action, "run"), "kind"), "sql");
}

const char *change_set_not_listed(const struct json *action)
{
    return is_sql(action) ? "Nothing was changed, since the statement failed when it was tried"
                          : "Nothing was done, since the staged changes could not be listed";
}

bool change_set_is_empty(const struct json *changes)
{
    return !json_first(json_get(changes, "files")) && !json_first(json_get(changes, "git"));
}

bool change_set_is_applied_by(const struct json *action)
{
    const struct json *run = json_get(action, "run");
    return str_is(json_get_string(run, "kind"), "changes") &&
           str_is(json_get_string(run, "action"), "apply");
}

static int compare_paths(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

/* Of a list of paths or of files, and `more`. */
static bool sort_paths(struct arena *arena, const struct json *list, struct str_list more,
                       struct str_list *out, struct error *err)
{
    struct str *paths = ARENA_NEW(arena, struct str, more.count + (list ? list->count : 0), err);
    if (!paths)
        return false;
    size_t count = 0;
    for (; count < more.count; count++)
        paths[count] = more.items[count];
    JSON_EACH (item, list)
        paths[count++] = json_is(item, JSON_STRING) ? item->text : json_get_string(item, "path");
    qsort(paths, count, sizeof *paths, compare_paths);
    *out = (struct str_list){paths, count};
    return true;
}

static bool has_path(struct str_list sorted, struct str path)
{
    return bsearch(&path, sorted.items, sorted.count, sizeof path, compare_paths) != NULL;
}

/* Those of an object, but for the keys that are named. */
static void put_other_members(struct buf *out, const struct json *object, const char *keys)
{
    JSON_EACH (member, object)
        if (!str_is_among(member->key, keys))
            json_put_value(out, member->key.ptr, member);
}

static bool parse_buf(struct arena *arena, const struct buf *json, const struct json **out,
                      struct error *err)
{
    struct str text;
    return buf_finish(json, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
}

/* What the file adds to the change set's member of this name. */
static int64_t share_of(const struct json *file, const char *sum)
{
    int64_t share = 0;
    return json_get_int(file, sum, &share) ? share : str_is(json_get_string(file, "change"), sum);
}

static bool leave_out_rows(struct arena *arena, const struct json *changes, const struct json **out,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(RESULT_MAX_BYTES);
    json_open(&json, NULL, '{');
    put_other_members(&json, changes, "tables");
    json_open(&json, "tables", '[');
    JSON_EACH (table, json_get(changes, "tables")) {
        json_open(&json, NULL, '{');
        put_other_members(&json, table, "columns key_columns before after");
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    return parse_buf(arena, &json, out, err);
}

bool change_set_remainder(struct arena *arena, const struct json *changes,
                          const struct json *omitted, const struct json **out, struct error *err)
{
    static const char *const sums[] = {"added", "modified", "deleted", "bytes"};
    if (change_set_is_of_rows(changes))
        return leave_out_rows(arena, changes, out, err);
    struct str_list gone = {0};
    if (!sort_paths(arena, omitted, gone, &gone, err))
        return false;
    int64_t left_out[ARRAY_LEN(sums)] = {0};
    CLEANUP(buf_release) struct buf json = buf_with_limit(RESULT_MAX_BYTES);
    json_open(&json, NULL, '{');
    put_other_members(&json, changes, "added modified deleted bytes files");
    json_open(&json, "files", '[');
    JSON_EACH (file, json_get(changes, "files")) {
        if (has_path(gone, json_get_string(file, "path"))) {
            for (size_t i = 0; i < ARRAY_LEN(sums); i++)
                left_out[i] += share_of(file, sums[i]);
            continue;
        }
        json_open(&json, NULL, '{');
        put_other_members(&json, file, "diff diff_cut");
        json_close(&json, '}');
    }
    json_close(&json, ']');
    for (size_t i = 0; i < ARRAY_LEN(sums); i++) {
        int64_t count = 0;
        if (json_get_int(changes, sums[i], &count))
            json_put_int(&json, sums[i], count - left_out[i]);
    }
    json_close(&json, '}');
    return parse_buf(arena, &json, out, err);
}

bool change_set_leave_out(struct arena *arena, const struct json *changes, struct str_list paths,
                          struct str *omitted, struct error *err)
{
    const struct json *earlier = NULL;
    struct str_list files = {0}, all = {0};
    if ((omitted->len && !json_parse(arena, *omitted, JSON_MESSAGE_DEPTH, &earlier, err)) ||
        !sort_paths(arena, json_get(changes, "files"), files, &files, err) ||
        !sort_paths(arena, earlier, paths, &all, err))
        return false;
    CLEANUP(buf_release) struct buf json = buf_with_limit(RESULT_MAX_BYTES);
    json_open(&json, NULL, '[');
    for (size_t i = 0; i < all.count; i++) {
        if (!has_path(files, all.items[i]))
            return fail(err, ERR_INVALID,
                        "\"%.*s\" is not a file of this change set, so it cannot be left out. Name "
                        "each file as the list does.",
                        STR_ARG(text_prefix(all.items[i], NAMED_PATH_BYTES)));
        if (i == 0 || !str_equal(all.items[i - 1], all.items[i]))
            json_put_string(&json, NULL, all.items[i]);
    }
    json_close(&json, ']');
    return arena_copy_buf(arena, &json, omitted, err);
}

/* What an apply would have reported. */
static bool make_output(struct arena *arena, const struct json *report, struct result *result,
                        struct error *err)
{
    const struct json *changes = NULL;
    if (!change_set_remainder(arena, change_set_of(report), NULL, &changes, err))
        return false;
    CLEANUP(buf_release) struct buf json = buf_with_limit(RESULT_MAX_BYTES);
    json_open(&json, NULL, '{');
    json_put_int(&json, "exit_code", result->status != STATUS_SUCCEEDED);
    put_other_members(&json, json_get(report, "output"), "exit_code changes");
    json_put_value(&json, "changes", changes);
    json_close(&json, '}');
    return parse_buf(arena, &json, &result->output, err);
}

static bool name_conflicts(struct arena *arena, const struct json *conflicts, struct str *out,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    buf_add_text(&text, "Nothing was applied, since these have changed in the real folder:");
    size_t count = 0;
    for (const struct json *path = conflicts->first; path && count < NAMED_CONFLICTS;
         path = path->next)
        buf_printf(&text, "%s %.*s", count++ ? "," : "",
                   STR_ARG(text_prefix(path->text, NAMED_PATH_BYTES)));
    buf_printf(&text, "%s. Discard the session's changes to them, and make them again.",
               count < conflicts->count ? " and more" : "");
    return arena_copy_buf(arena, &text, out, err);
}

bool change_set_settle(struct arena *arena, const struct json *action, const struct json *report,
                       struct result *result, bool *ends, struct error *err)
{
    const struct json *changes = change_set_of(report), *conflicts = json_get(changes, "conflicts");
    const struct str status = json_get_string(report, "status");
    const bool applies = change_set_is_applied_by(action);
    *ends = true;
    *result = (struct result){.status = STATUS_FAILED};
    if (!changes || !str_is(status, "succeeded")) {
        result->retryable = !str_is(status, "failed") || !json_get(report, "output");
        return arena_printf(arena, &result->reason, err, "%s. %.*s", change_set_not_listed(action),
                            STR_ARG(report ? json_get_string(report, "reason")
                                    : is_sql(action)
                                        ? STR("It took too long.")
                                        : STR("It took too long; ask again once the session's "
                                              "other jobs have ended.")));
    }
    if (applies && json_first(conflicts))
        return name_conflicts(arena, conflicts, &result->reason, err) &&
               make_output(arena, report, result, err);
    *ends = applies && change_set_is_empty(changes);
    *result = (struct result){.status = STATUS_SUCCEEDED,
                              .reason = STR("There are no changes to apply.")};
    return !*ends || make_output(arena, report, result, err);
}

bool change_set_write_binding(struct arena *arena, struct str trial, struct str findings,
                              struct str omitted, struct str *out, struct error *err)
{
    const struct json *action = NULL;
    if (!json_parse(arena, trial, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    CLEANUP(buf_release) struct buf json = buf_with_limit(RESULT_MAX_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "findings", findings);
    json_put_bool(&json, "all", json_get_bool(json_get(action, "run"), "all"));
    if (omitted.len)
        json_put_raw(&json, "omit", omitted);
    json_close(&json, '}');
    return arena_copy_buf(arena, &json, out, err);
}

struct result change_set_unsettled(void)
{
    return (struct result){.status = STATUS_FAILED,
                           .reason =
                               STR("Nothing was done, since the files or rows that it is about "
                                   "kept changing; ask again once other work on them has ended."),
                           .retryable = true};
}

bool change_set_write_undo(struct arena *arena, const struct json *applied, struct str id,
                           struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(RESULT_MAX_BYTES);
    json_open(&json, NULL, '{');
    put_other_members(&json, applied, "parameters run");
    json_put_raw(&json, "parameters", STR("{}"));
    json_open(&json, "run", '{');
    json_put_text(&json, "kind", "changes");
    json_put_text(&json, "action", "undo");
    json_put_string(&json, "of", id);
    json_close(&json, '}');
    json_close(&json, '}');
    return arena_copy_buf(arena, &json, out, err);
}
