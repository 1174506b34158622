#include "warden/present/describe_changes.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define REMARK_BYTES (4 * MIB)
#define DESCRIPTION_BYTES (64 * MIB)
enum { SHORT_ID = 10, COMMIT_FILES_SHOWN = 10 };

static const char *const kinds[] = {"deleted", "added", "modified"};

static const struct change_group empty_groups[CHANGE_GROUP_COUNT] = {
    [GROUP_CONFLICTS] = {"In conflict with the real folder", .stands_out = true},
    [GROUP_DELETED] = {"Deleted", .stands_out = true, .can_be_omitted = true},
    [GROUP_EXECUTABLES] = {"New executables", .stands_out = true, .can_be_omitted = true},
    [GROUP_LINKS] = {"Links", .stands_out = true, .can_be_omitted = true},
    [GROUP_MODES] = {"Changed modes", .stands_out = true, .can_be_omitted = true},
    [GROUP_ADDED] = {"Added", .can_be_omitted = true},
    [GROUP_MODIFIED] = {"Modified", .can_be_omitted = true},
    [GROUP_COMMITS] = {.heading = "Commits"},
    [GROUP_REFS] = {.heading = "Branches and tags"},
    [GROUP_OMITTED] = {.heading = "Left out"},
    [GROUP_SKIPPED] = {.heading = "Skipped, and never applied"},
};

/* A description under way. */
struct describer {
    struct arena *arena;
    struct changes_description *out;
    struct buf remark; /* of the next item */
    int64_t omitted[ARRAY_LEN(kinds)];
    int64_t cut, masked, commits, differing, unlisted_commits, unverified;
    struct error *err;
};

static void describer_release(struct describer *d)
{
    buf_release(&d->remark);
}

static int64_t number_of(const struct json *object, const char *key)
{
    int64_t number = 0;
    return json_get_int(object, key, &number) ? number : 0;
}

static bool says(const struct json *object, const char *key, const char *text)
{
    return str_is(json_get_string(object, key), text);
}

/* Adds nothing for none. */
static void add_count(struct buf *out, const char *before, int64_t count, const char *noun)
{
    if (count)
        buf_printf(out, "%s%" PRId64 " %s%s", out->len ? before : "", count, noun,
                   count == 1 ? "" : "s");
}

static void remark(struct describer *d, bool holds, const char *words, struct str more)
{
    if (holds)
        buf_printf(&d->remark, "%s%s%.*s", d->remark.len ? ", " : "", words, STR_ARG(more));
}

static bool add_item(struct describer *d, enum change_group_name name, struct change_item item)
{
    struct change_group *group = &d->out->groups[name];
    if (!arena_copy_buf(d->arena, &d->remark, &item.remark, d->err) ||
        !ARENA_PUSH(d->arena, group->items, group->count, d->err))
        return false;
    group->items[group->count - 1] = item;
    buf_clear(&d->remark);
    return true;
}

static enum change_group_name group_of(const struct json *file)
{
    if (says(file, "change", "deleted"))
        return GROUP_DELETED;
    if (says(file, "type", "link"))
        return GROUP_LINKS;
    if (json_get_bool(file, "executable"))
        return GROUP_EXECUTABLES;
    if (json_get(file, "old_mode"))
        return GROUP_MODES;
    return says(file, "change", "added") ? GROUP_ADDED : GROUP_MODIFIED;
}

static bool add_file(struct describer *d, const struct json *file)
{
    const struct str none = {0}, target = json_get_string(file, "target");
    const struct str mode = json_get_string(file, "mode"), old = json_get_string(file, "old_mode");
    const enum change_group_name group = group_of(file);
    const bool is_binary = json_get_bool(file, "binary"), is_cut = json_get_bool(file, "diff_cut");
    const bool is_masked = json_get_bool(file, "masked");
    const struct change_item item = {.name = json_get_string(file, "path"),
                                     .plus = number_of(file, "plus"),
                                     .minus = number_of(file, "minus"),
                                     .diff = json_get_string(file, "diff")};
    d->out->plus += item.plus;
    d->out->minus += item.minus;
    d->out->has_content |= group != GROUP_DELETED && (item.plus || item.minus || is_binary ||
                                                      is_cut || json_get(file, "holds"));
    d->cut += is_cut;
    d->masked += is_masked;

    remark(d, group == GROUP_EXECUTABLES || group == GROUP_LINKS, "",
           json_get_string(file, "change"));
    remark(d, says(file, "type", "folder"), "a folder", none);
    add_count(&d->remark, " that git ignores, with ", number_of(file, "holds"), "changed file");
    remark(d, old.len || mode.len, "mode ", old);
    buf_printf(&d->remark, "%s%.*s", old.len && mode.len ? " → " : "", STR_ARG(mode));
    remark(d, is_binary, "binary", none);
    remark(d, is_masked, "partly masked", none);
    remark(d, is_cut, "diff not shown", none);
    /* Last, so that nothing of ours can seem to be part of it. */
    remark(d, says(file, "type", "link"), target.len ? "a link to " : "a link", target);
    return add_item(d, group, item);
}

static int compare_names(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

void describe_sort_names(struct str *names, size_t count)
{
    if (count)
        qsort(names, count, sizeof *names, compare_names);
}

bool describe_has_name(struct str_list sorted, struct str name)
{
    return sorted.count && bsearch(&name, sorted.items, sorted.count, sizeof name, compare_names);
}

static bool add_files(struct describer *d, const struct json *changes)
{
    const struct json *omitted = json_get(changes, "omitted");
    struct str *names = ARENA_NEW(d->arena, struct str, omitted ? omitted->count : 0, d->err);
    size_t count = 0;
    if (!names)
        return false;
    JSON_EACH (name, omitted)
        if (!add_item(d, GROUP_OMITTED, (struct change_item){.name = names[count++] = name->text}))
            return false;
    describe_sort_names(names, count);

    JSON_EACH (file, json_get(changes, "files")) {
        if (describe_has_name((struct str_list){names, count}, json_get_string(file, "path"))) {
            for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
                d->omitted[i] += says(file, "change", kinds[i]);
        } else if (!add_file(d, file)) {
            return false;
        }
    }
    JSON_EACH (name, json_get(changes, "conflicts"))
        if (!add_item(d, GROUP_CONFLICTS, (struct change_item){.name = name->text}))
            return false;
    JSON_EACH (file, json_get(changes, "skipped")) {
        remark(d, true, "", json_get_string(file, "why"));
        if (!add_item(d, GROUP_SKIPPED,
                      (struct change_item){.name = json_get_string(file, "path")}))
            return false;
    }
    return true;
}

static struct str short_id(const struct json *object, const char *key)
{
    return text_prefix(json_get_string(object, key), SHORT_ID);
}

static bool add_ref(struct describer *d, const struct json *checkout, const struct json *ref)
{
    const struct str old = short_id(ref, "old"), new = short_id(ref, "new");
    const struct str target = json_get_string(ref, "target"), none = {0};
    remark(d, json_get_bool(ref, "rewrites"), "rewrites history", none);
    remark(d, !new.len && !target.len, "deleted", none);
    remark(d, old.len, "was at ", old);
    remark(d, new.len, old.len ? "goes to " : "new, at ", new);
    remark(d, target.len, "points to ", target);
    remark(d, true, "in ", json_get_string(checkout, "path"));
    return add_item(d, GROUP_REFS, (struct change_item){.name = json_get_string(ref, "name")});
}

static bool add_commit(struct describer *d, const struct json *commit)
{
    const struct str author = json_get_string(commit, "author");
    d->commits += !says(commit, "id", "index");
    d->differing += json_get_bool(commit, "differs");
    remark(d, json_get_bool(commit, "differs"), "differs from the diffs", STR(""));
    remark(d, author.len, "by ", author);
    int64_t count = 0;
    JSON_EACH (name, json_get(commit, "files"))
        remark(d, ++count <= COMMIT_FILES_SHOWN, "", name->text);
    add_count(&d->remark, " and ",
              MAX(count - COMMIT_FILES_SHOWN, 0) + number_of(commit, "more_files"), "more file");
    struct change_item item = {0};
    return arena_printf(d->arena, &item.name, d->err, "%.*s %.*s", STR_ARG(short_id(commit, "id")),
                        STR_ARG(json_get_string(commit, "subject"))) &&
           add_item(d, GROUP_COMMITS, item);
}

static bool add_checkout(struct describer *d, const struct json *checkout)
{
    d->out->has_content = true;
    d->unlisted_commits += number_of(checkout, "more_commits");
    d->differing += json_get_bool(checkout, "more_differ");
    d->unverified += json_get(checkout, "unverified") != NULL;
    JSON_EACH (commit, json_get(checkout, "commits"))
        if (!add_commit(d, commit))
            return false;
    JSON_EACH (ref, json_get(checkout, "refs"))
        if (!add_ref(d, checkout, ref))
            return false;
    return true;
}

static bool add_notes(struct describer *d, const struct json *changes)
{
    const struct {
        const char *before;
        int64_t count;
        const char *noun, *after;
    } notes[] = {
        {"The diffs do not show all that is in at least ", d->differing, "commit", "."},
        {"git's data could not be verified in ", d->unverified, "checkout",
         ", so it is listed as files."},
        {"There was no room to list ", d->unlisted_commits, "more commit", "."},
        {"There was no room for the diff of ", d->cut, "file", "."},
        {"Secrets are hidden in the diff of ", d->masked, "file", ", where it says [masked]."},
        {"Not listed: ", number_of(changes, "ignored"), "file", " that git ignores."},
    };
    for (size_t i = 0; i < ARRAY_LEN(notes); i++) {
        if (notes[i].count == 0)
            continue;
        CLEANUP(buf_release) struct buf text = buf_with_limit(KIB);
        buf_add_text(&text, notes[i].before);
        add_count(&text, "", notes[i].count, notes[i].noun);
        buf_add_text(&text, notes[i].after);
        struct str *note = ARENA_PUSH(d->arena, d->out->notes, d->out->note_count, d->err);
        if (!note || !arena_copy_buf(d->arena, &text, note, d->err))
            return false;
    }
    return true;
}

static bool add_summary(struct describer *d, const struct json *changes)
{
    const struct change_group *groups = d->out->groups;
    const int64_t commits = d->commits + d->unlisted_commits;
    int64_t counts[ARRAY_LEN(kinds)], total = 0;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        counts[i] = number_of(changes, kinds[i]) - d->omitted[i];
        total += counts[i];
    }
    CLEANUP(buf_release) struct buf text = buf_with_limit(KIB);
    add_count(&text, "", total, "file");
    const char *before = ": ";
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (counts[i])
            buf_printf(&text, "%s%" PRId64 " %s", TAKE_LEAVING(before, ", "), counts[i], kinds[i]);
    add_count(&text, "; ", (int64_t)groups[GROUP_EXECUTABLES].count, "new executable");
    add_count(&text, "; ", (int64_t)groups[GROUP_LINKS].count, "link");
    add_count(&text, "; ", (int64_t)groups[GROUP_MODES].count, "changed mode");
    add_count(&text, "; ", commits, "commit");
    add_count(&text, "; ", commits ? 0 : (int64_t)groups[GROUP_REFS].count, "changed git ref");
    if (text.len == 0)
        buf_add_text(&text, json_get(changes, "git") ? "Only git's own data" : "No files");
    if (groups[GROUP_OMITTED].count)
        buf_printf(&text, "; %zu left out", groups[GROUP_OMITTED].count);
    return arena_copy_buf(d->arena, &text, &d->out->summary, d->err);
}

bool describe_changes(struct arena *arena, const struct json *changes,
                      struct changes_description *out, struct error *err)
{
    *out = (struct changes_description){0};
    memcpy(out->groups, empty_groups, sizeof out->groups);
    CLEANUP(describer_release)
    struct describer d = {arena, out, buf_with_limit(REMARK_BYTES), .err = err};
    JSON_EACH (checkout, json_get(changes, "git"))
        if (!add_checkout(&d, checkout))
            return false;
    return add_files(&d, changes) && add_notes(&d, changes) && add_summary(&d, changes);
}

void describe_change_group(struct buf *out, const struct change_group *group, const char *indent,
                           size_t most)
{
    for (size_t i = 0; i < MIN(group->count, most); i++) {
        const struct change_item *item = &group->items[i];
        buf_add_text(out, indent);
        if (group->can_be_omitted)
            buf_printf(out, "+%" PRId64 " -%" PRId64 " ", item->plus, item->minus);
        text_add_visible(out, item->name, TEXT_ONE_LINE);
        buf_add_text(out, item->remark.len ? " (" : "");
        text_add_visible(out, item->remark, TEXT_ONE_LINE);
        buf_add_text(out, item->remark.len ? ")\n" : "\n");
    }
    if (group->count > most)
        buf_printf(out, "%sand %zu more\n", indent, group->count - most);
}

bool describe_changes_briefly(struct arena *arena, const struct json *changes, struct str *out,
                              struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(DESCRIPTION_BYTES);
    struct changes_description description = {0};
    return describe_changes(&scratch, changes, &description, err) &&
           arena_copy(arena, description.summary, out, err);
}
