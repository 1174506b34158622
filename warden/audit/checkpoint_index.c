#include "warden/audit/checkpoint_index.h"
#include "common/clock.h"

#include <inttypes.h>
#include <search.h>
#include <unistd.h>

#define CHECKPOINT_INDEX_BYTES (4096 * MIB)
#define RECORD_ARENA_BYTES (256 * MIB)

/* The checkpoints of one run of one warden. */
struct series {
    struct str id;
    struct series *next;
    int64_t linked, highest; /* all up to `linked` were seen, each naming the one before */
    struct digest last_linked;
};

struct filed_mark {
    struct chain_mark mark;
    off_t next;
};

void checkpoint_index_open_for_lengths(struct checkpoint_index *index, struct str_list keys,
                                       struct verify_report *report)
{
    *index = (struct checkpoint_index){.report = report,
                                       .keys = keys,
                                       .arena = arena_with_limit(CHECKPOINT_INDEX_BYTES),
                                       .chains_end = &index->chains};
}

bool checkpoint_index_open(struct checkpoint_index *index, struct str_list keys,
                           struct verify_report *report, struct error *err)
{
    checkpoint_index_open_for_lengths(index, keys, report);
    index->marks = tmpfile();
    return index->marks || fail_errno(err, "cannot make a temporary file in " P_tmpdir);
}

static void leave_to_arena(void *item)
{
    (void)item;
}

void checkpoint_index_close(struct checkpoint_index *index)
{
    tdestroy(index->chains_by_id, leave_to_arena);
    tdestroy(index->series_by_id, leave_to_arena);
    tdestroy(index->keys_seen, leave_to_arena);
    tdestroy(index->erased_names, leave_to_arena);
    if (index->marks)
        (void)fclose(index->marks);
    arena_release(&index->arena);
}

/* Whatever is kept in a tree starts with its id. */
static int by_id(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

static void *find(void *const *tree, struct str id)
{
    void *const *node = tfind(&id, tree, by_id);
    return node ? *node : NULL;
}

static void *add(struct checkpoint_index *index, void **tree, struct str id, size_t size,
                 struct error *err)
{
    struct str *item = arena_alloc(&index->arena, 1, size, err);
    if (!item || !arena_copy(&index->arena, id, item, err))
        return NULL;
    if (tsearch(item, tree, by_id))
        return item;
    error_set(err, ERR_RETRY, "out of memory");
    return NULL;
}

struct chain_state *checkpoint_index_chain(struct checkpoint_index *index, struct str id,
                                           struct error *err)
{
    struct chain_state *chain = find(&index->chains_by_id, id);
    if (chain)
        return chain;
    chain = add(index, &index->chains_by_id, id, sizeof *chain, err);
    if (chain) {
        *index->chains_end = chain;
        index->chains_end = &chain->next;
    }
    return chain;
}

static off_t place_of(off_t mark)
{
    return (mark - 1) * (off_t)sizeof(struct filed_mark);
}

static bool file_mark(struct checkpoint_index *index, struct chain_state *chain,
                      const struct chain_mark *mark, struct error *err)
{
    chain->signed_length = mark->length;
    if (!index->marks)
        return true;
    const int fd = fileno(index->marks);
    const struct filed_mark filed = {.mark = *mark};
    const off_t number = ++index->mark_count;
    const off_t link = place_of(chain->last_mark) + (off_t)offsetof(struct filed_mark, next);
    if (pwrite(fd, &filed, sizeof filed, place_of(number)) != sizeof filed ||
        (chain->last_mark && pwrite(fd, &number, sizeof number, link) != sizeof number))
        return fail_errno(err, "cannot write a temporary file in " P_tmpdir);
    chain->unread_mark = chain->unread_mark ?: number;
    chain->last_mark = number;
    return true;
}

bool checkpoint_index_next_mark(struct checkpoint_index *index, struct chain_state *chain,
                                struct chain_mark *out, struct error *err)
{
    struct filed_mark filed = {0};
    if (chain->unread_mark && pread(fileno(index->marks), &filed, sizeof filed,
                                    place_of(chain->unread_mark)) != sizeof filed)
        return fail_errno(err, "cannot read a temporary file");
    chain->unread_mark = filed.next;
    *out = filed.mark;
    return true;
}

bool chain_state_ends_at_gap(const struct chain_state *chain, const struct chain_mark *end)
{
    return chain->lost_to && end->length == chain->kept.length &&
           str_is(str_from(end->head.hex), chain->kept.head.hex);
}

enum record_type { CHECKPOINT, PRUNING, GAP, ERASURE };

static bool take_ends(struct checkpoint_index *index, const struct json *record,
                      enum record_type type, struct error *err)
{
    JSON_EACH (item, json_get(record, "chains")) {
        struct str id;
        struct chain_mark end;
        if (!signed_record_read_end(item, &id, &end))
            continue;
        struct chain_state *chain = checkpoint_index_chain(index, id, err);
        if (!chain)
            return false;
        if (type == PRUNING && end.length > chain->pruned.length)
            chain->pruned = end;
        int64_t lost_to = 0;
        if (type == GAP && json_get_int(item, "lost_to", &lost_to) && lost_to >= chain->lost_to) {
            chain->kept = end;
            chain->lost_to = lost_to;
        }
        if (type == CHECKPOINT && end.length > chain->signed_length &&
            !file_mark(index, chain, &end, err))
            return false;
    }
    return true;
}

static bool take_checkpoint(struct checkpoint_index *index, const struct signed_record *envelope,
                            int64_t number, bool *is_new, struct error *err)
{
    const struct str id = json_get_string(envelope->record, "series");
    struct series *series = find(&index->series_by_id, id);
    if (!series) {
        series = add(index, &index->series_by_id, id, sizeof *series, err);
        if (!series)
            return false;
        series->next = index->series;
        index->series = series;
    }
    if (number - 1 == series->linked &&
        str_is(json_get_string(envelope->record, "previous"), series->last_linked.hex)) {
        series->linked = number;
        series->last_linked = digest_of(envelope->text);
        index->report->checkpoints++;
        *is_new = true;
    }
    if (number > series->highest) {
        series->highest = number;
        *is_new = true;
    }

    int64_t at = 0;
    struct error ignored;
    if (clock_parse(json_get_string(envelope->record, "at"), &at, &ignored) &&
        at > index->report->last_signed_at)
        index->report->last_signed_at = at;
    return (find(&index->keys_seen, envelope->key) ||
            add(index, &index->keys_seen, envelope->key, sizeof envelope->key, err)) &&
           take_ends(index, envelope->record, CHECKPOINT, err);
}

struct signed_rows *signed_rows_find(const struct signed_rows_list *list, int64_t number)
{
    if (number > 0 && (size_t)number <= list->count && list->items[number - 1].number == number)
        return &list->items[number - 1]; /* erasures count from 1, and may be many */
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].number == number)
            return &list->items[i];
    return NULL;
}

static bool add_rows(struct checkpoint_index *index, struct signed_rows_list *list, int64_t number,
                     const struct json *record, struct error *err)
{
    struct signed_rows *rows = ARENA_PUSH(&index->arena, list->items, list->count, err);
    if (rows)
        *rows = (struct signed_rows){number,
                                     .digest = chain_hash_from(json_get_string(record, "rows"))};
    return rows;
}

static bool take_pruning(struct checkpoint_index *index, const struct signed_record *envelope,
                         int64_t through, bool *is_new, struct error *err)
{
    *is_new = !signed_rows_find(&index->prunings, through);
    return !*is_new || (add_rows(index, &index->prunings, through, envelope->record, err) &&
                        take_ends(index, envelope->record, PRUNING, err));
}

static bool take_erased_names(struct checkpoint_index *index, const struct json *names,
                              struct error *err)
{
    JSON_EACH (name, names)
        if (!find(&index->erased_names, name->text) &&
            !add(index, &index->erased_names, name->text, sizeof name->text, err))
            return false;
    return true;
}

static bool take_erasure(struct checkpoint_index *index, const struct signed_record *envelope,
                         int64_t number, bool *is_new, struct error *err)
{
    const struct json *record = envelope->record;
    *is_new = !signed_rows_find(&index->erasures, number);
    if (!*is_new)
        return true;
    int64_t before = 0, through = 0;
    struct error ignored;
    if (clock_parse(json_get_string(record, "before"), &before, &ignored) &&
        before > index->erased_before)
        index->erased_before = before;
    JSON_EACH (item, json_get(record, "prunings")) {
        struct signed_rows *rows = json_get_int(item, "through", &through)
                                       ? signed_rows_find(&index->prunings, through)
                                       : NULL;
        if (rows && rows->erasure < number)
            *rows = (struct signed_rows){through, chain_hash_from(json_get_string(item, "rows")),
                                         .erasure = number};
    }
    return add_rows(index, &index->erasures, number, record, err) &&
           take_erased_names(index, json_get(record, "requests"), err) &&
           take_erased_names(index, json_get(record, "events"), err);
}

bool checkpoint_index_erases(const struct checkpoint_index *index, const struct event *event,
                             struct str hash)
{
    return chain_may_erase(event) &&
           (event->at < index->erased_before ||
            find(&index->erased_names, event->request.len ? event->request : hash));
}

static bool take_gap(struct checkpoint_index *index, const struct signed_record *envelope,
                     int64_t number, bool *is_new, struct error *err)
{
    struct recorded_gap gap = {.number = number};
    struct error ignored;
    if (!clock_parse(json_get_string(envelope->record, "at"), &gap.at, &ignored) ||
        !json_get_int(envelope->record, "events", &gap.events))
        return true;
    for (size_t i = 0; i < index->gap_count; i++)
        if (index->gaps[i].number == number && index->gaps[i].at == gap.at)
            return true;
    if (!ARENA_PUSH(&index->arena, index->gaps, index->gap_count, err))
        return false;
    index->gaps[index->gap_count - 1] = gap;
    *is_new = true;
    return take_ends(index, envelope->record, GAP, err);
}

/* `number` is the place of a record among its like, or the last event of a pruning. */
static bool judge(const struct checkpoint_index *index, const struct signed_record *envelope,
                  enum record_type *type, int64_t *number, struct error *why)
{
    const struct str name = json_get_string(envelope->record, "type");
    static const char *const names[] = {"checkpoint", "prune", "gap", "erase"};
    *type = CHECKPOINT;
    while (*type < ERASURE && !str_is(name, names[*type]))
        ++*type;
    if (!str_is(name, names[*type]) ||
        !json_get_int(envelope->record, *type == PRUNING ? "through" : "number", number) ||
        *number < 1)
        return fail(why, ERR_INVALID, "it is no record that this version knows");
    const bool counts = index->keys.count
                            ? str_list_has(index->keys, envelope->key)
                            : *type == CHECKPOINT || find(&index->keys_seen, envelope->key);
    return counts || fail(why, ERR_INVALID, "it was signed by %.*s, which is no accepted key",
                          STR_ARG(envelope->key));
}

bool checkpoint_index_take(struct checkpoint_index *index, struct str line, const char *where,
                           struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RECORD_ARENA_BYTES);
    struct signed_record envelope;
    enum record_type type = CHECKPOINT;
    int64_t number = 0;
    if (!signed_record_open(&arena, line, &envelope, err) ||
        !judge(index, &envelope, &type, &number, err)) {
        if (err->kind != ERR_INVALID)
            return false;
        verify_report_ignored(index->report, where, err->text);
        return true;
    }
    bool is_new = false;
    if (!(type == PRUNING   ? take_pruning
          : type == GAP     ? take_gap
          : type == ERASURE ? take_erasure
                            : take_checkpoint)(index, &envelope, number, &is_new, err))
        return false;
    /* Anybody could have added members around the record, so its line is written anew. */
    if (is_new && index->copy)
        fprintf(index->copy, "{\"key\":\"%.*s\",\"signature\":\"%.*s\",\"record\":%.*s}\n",
                STR_ARG(envelope.key), STR_ARG(envelope.signature), STR_ARG(envelope.text));
    return true;
}

void checkpoint_index_check_series(const struct checkpoint_index *index)
{
    for (const struct series *series = index->series; series; series = series->next)
        if (series->linked < series->highest)
            verify_report_fault(index->report, "series", series->id,
                                "checkpoint %" PRId64
                                " is missing, though there is a checkpoint %" PRId64,
                                series->linked + 1, series->highest);
}
