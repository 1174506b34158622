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

void checkpoint_index_open_for_lengths(struct checkpoint_index *checkpoint_index,
                                       struct str_list keys, struct verify_report *report)
{
    *checkpoint_index =
        (struct checkpoint_index){.report = report,
                                  .keys = keys,
                                  .arena = arena_with_limit(CHECKPOINT_INDEX_BYTES),
                                  .chain_states_end = &checkpoint_index->chain_states};
}

bool checkpoint_index_open(struct checkpoint_index *checkpoint_index, struct str_list keys,
                           struct verify_report *report, struct error *err)
{
    checkpoint_index_open_for_lengths(checkpoint_index, keys, report);
    checkpoint_index->marks = tmpfile();
    return checkpoint_index->marks || fail_errno(err, "cannot make a temporary file in " P_tmpdir);
}

static void leave_to_arena(void *item)
{
    (void)item;
}

void checkpoint_index_close(struct checkpoint_index *checkpoint_index)
{
    tdestroy(checkpoint_index->chain_states_by_id, leave_to_arena);
    tdestroy(checkpoint_index->series_by_id, leave_to_arena);
    tdestroy(checkpoint_index->keys_seen, leave_to_arena);
    if (checkpoint_index->marks)
        (void)fclose(checkpoint_index->marks);
    arena_release(&checkpoint_index->arena);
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

static void *add(struct checkpoint_index *checkpoint_index, void **tree, struct str id, size_t size,
                 struct error *err)
{
    struct str *item = arena_alloc(&checkpoint_index->arena, 1, size, err);
    if (!item || !arena_copy(&checkpoint_index->arena, id, item, err))
        return NULL;
    if (tsearch(item, tree, by_id))
        return item;
    error_set(err, ERR_RETRY, "out of memory");
    return NULL;
}

struct chain_state *checkpoint_index_chain_state(struct checkpoint_index *checkpoint_index,
                                                 struct str id, struct error *err)
{
    struct chain_state *chain_state = find(&checkpoint_index->chain_states_by_id, id);
    if (chain_state)
        return chain_state;
    chain_state =
        add(checkpoint_index, &checkpoint_index->chain_states_by_id, id, sizeof *chain_state, err);
    if (chain_state) {
        *checkpoint_index->chain_states_end = chain_state;
        checkpoint_index->chain_states_end = &chain_state->next;
    }
    return chain_state;
}

static off_t place_of(off_t mark)
{
    return (mark - 1) * (off_t)sizeof(struct filed_mark);
}

static bool file_mark(struct checkpoint_index *checkpoint_index, struct chain_state *chain_state,
                      const struct chain_mark *mark, struct error *err)
{
    chain_state->signed_length = mark->length;
    if (!checkpoint_index->marks)
        return true;
    const int fd = fileno(checkpoint_index->marks);
    const struct filed_mark filed = {.mark = *mark};
    const off_t number = ++checkpoint_index->mark_count;
    const off_t link = place_of(chain_state->last_mark) + (off_t)offsetof(struct filed_mark, next);
    if (pwrite(fd, &filed, sizeof filed, place_of(number)) != sizeof filed ||
        (chain_state->last_mark && pwrite(fd, &number, sizeof number, link) != sizeof number))
        return fail_errno(err, "cannot write a temporary file in " P_tmpdir);
    chain_state->unread_mark = chain_state->unread_mark ?: number;
    chain_state->last_mark = number;
    return true;
}

bool checkpoint_index_next_mark(struct checkpoint_index *checkpoint_index,
                                struct chain_state *chain_state, struct chain_mark *out,
                                struct error *err)
{
    struct filed_mark filed = {0};
    if (chain_state->unread_mark && pread(fileno(checkpoint_index->marks), &filed, sizeof filed,
                                          place_of(chain_state->unread_mark)) != sizeof filed)
        return fail_errno(err, "cannot read a temporary file");
    chain_state->unread_mark = filed.next;
    *out = filed.mark;
    return true;
}

bool chain_state_ends_at_gap(const struct chain_state *chain_state, const struct chain_mark *end)
{
    return chain_state->lost_to && end->length == chain_state->kept.length &&
           str_is(str_from(end->head.hex), chain_state->kept.head.hex);
}

enum record_type { CHECKPOINT, PRUNING, GAP };

static bool take_ends(struct checkpoint_index *checkpoint_index, const struct json *record,
                      enum record_type type, struct error *err)
{
    JSON_EACH (item, json_get(record, "chains")) {
        struct str id;
        struct chain_mark end;
        if (!signed_record_read_end(item, &id, &end))
            continue;
        struct chain_state *chain_state = checkpoint_index_chain_state(checkpoint_index, id, err);
        if (!chain_state)
            return false;
        if (type == PRUNING && end.length > chain_state->pruned.length)
            chain_state->pruned = end;
        int64_t lost_to = 0;
        if (type == GAP && json_get_int(item, "lost_to", &lost_to) &&
            lost_to >= chain_state->lost_to) {
            chain_state->kept = end;
            chain_state->lost_to = lost_to;
        }
        if (type == CHECKPOINT && end.length > chain_state->signed_length &&
            !file_mark(checkpoint_index, chain_state, &end, err))
            return false;
    }
    return true;
}

static bool take_checkpoint(struct checkpoint_index *checkpoint_index,
                            const struct signed_record *seal, int64_t number, bool *is_news,
                            struct error *err)
{
    const struct str id = json_get_string(seal->record, "series");
    struct series *series = find(&checkpoint_index->series_by_id, id);
    if (!series) {
        series = add(checkpoint_index, &checkpoint_index->series_by_id, id, sizeof *series, err);
        if (!series)
            return false;
        series->next = checkpoint_index->series;
        checkpoint_index->series = series;
    }
    if (number - 1 == series->linked &&
        str_is(json_get_string(seal->record, "previous"), series->last_linked.hex)) {
        series->linked = number;
        series->last_linked = digest_of(seal->text);
        checkpoint_index->report->checkpoints++;
        *is_news = true;
    }
    if (number > series->highest) {
        series->highest = number;
        *is_news = true;
    }

    int64_t at = 0;
    struct error ignored;
    if (clock_parse(json_get_string(seal->record, "at"), &at, &ignored) &&
        at > checkpoint_index->report->last_signed_at)
        checkpoint_index->report->last_signed_at = at;
    return (find(&checkpoint_index->keys_seen, seal->key) ||
            add(checkpoint_index, &checkpoint_index->keys_seen, seal->key, sizeof seal->key,
                err)) &&
           take_ends(checkpoint_index, seal->record, CHECKPOINT, err);
}

static bool take_pruning(struct checkpoint_index *checkpoint_index,
                         const struct signed_record *seal, int64_t through, bool *is_news,
                         struct error *err)
{
    for (size_t i = 0; i < checkpoint_index->pruning_count; i++)
        if (checkpoint_index->prunings[i].through == through)
            return true;
    struct pruning *pruning = ARENA_PUSH(&checkpoint_index->arena, checkpoint_index->prunings,
                                         checkpoint_index->pruning_count, err);
    if (!pruning)
        return false;
    *pruning = (struct pruning){.through = through,
                                .rows = chain_hash_from(json_get_string(seal->record, "rows"))};
    *is_news = true;
    return take_ends(checkpoint_index, seal->record, PRUNING, err);
}

static bool take_gap(struct checkpoint_index *checkpoint_index, const struct signed_record *seal,
                     int64_t number, bool *is_news, struct error *err)
{
    struct recorded_gap gap = {.number = number};
    struct error ignored;
    if (!clock_parse(json_get_string(seal->record, "at"), &gap.at, &ignored) ||
        !json_get_int(seal->record, "events", &gap.events))
        return true;
    for (size_t i = 0; i < checkpoint_index->gap_count; i++)
        if (checkpoint_index->gaps[i].number == number && checkpoint_index->gaps[i].at == gap.at)
            return true;
    if (!ARENA_PUSH(&checkpoint_index->arena, checkpoint_index->gaps, checkpoint_index->gap_count,
                    err))
        return false;
    checkpoint_index->gaps[checkpoint_index->gap_count - 1] = gap;
    *is_news = true;
    return take_ends(checkpoint_index, seal->record, GAP, err);
}

/* `number` is the place of a checkpoint or a gap among its like, or the last event of a pruning. */
static bool judge(const struct checkpoint_index *checkpoint_index, const struct signed_record *seal,
                  enum record_type *type, int64_t *number, struct error *why)
{
    const struct str name = json_get_string(seal->record, "type");
    *type = str_is(name, "prune") ? PRUNING : str_is(name, "gap") ? GAP : CHECKPOINT;
    if (!str_is_among(name, "checkpoint prune gap") ||
        !json_get_int(seal->record, *type == PRUNING ? "through" : "number", number) || *number < 1)
        return fail(why, ERR_INVALID, "it is no record that this version knows");
    const bool counts = checkpoint_index->keys.count
                            ? str_list_has(checkpoint_index->keys, seal->key)
                            : *type == CHECKPOINT || find(&checkpoint_index->keys_seen, seal->key);
    return counts || fail(why, ERR_INVALID, "it was signed by %.*s, which is no accepted key",
                          STR_ARG(seal->key));
}

bool checkpoint_index_take(struct checkpoint_index *checkpoint_index, struct str line,
                           const char *where, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RECORD_ARENA_BYTES);
    struct signed_record seal;
    enum record_type type = CHECKPOINT;
    int64_t number = 0;
    if (!signed_record_open(&arena, line, &seal, err) ||
        !judge(checkpoint_index, &seal, &type, &number, err)) {
        if (err->kind != ERR_INVALID)
            return false;
        verify_report_ignored(checkpoint_index->report, where, err->text);
        return true;
    }
    bool is_news = false;
    if (!(type == PRUNING ? take_pruning
          : type == GAP   ? take_gap
                          : take_checkpoint)(checkpoint_index, &seal, number, &is_news, err))
        return false;
    /* Anybody could have added members around the record, so its line is written anew. */
    if (is_news && checkpoint_index->copy)
        fprintf(checkpoint_index->copy,
                "{\"key\":\"%.*s\",\"signature\":\"%.*s\",\"record\":%.*s}\n", STR_ARG(seal.key),
                STR_ARG(seal.signature), STR_ARG(seal.text));
    return true;
}

void checkpoint_index_check_series(const struct checkpoint_index *checkpoint_index)
{
    for (const struct series *series = checkpoint_index->series; series; series = series->next)
        if (series->linked < series->highest)
            verify_report_fault(checkpoint_index->report, "series", series->id,
                                "checkpoint %" PRId64
                                " is missing, though there is a checkpoint %" PRId64,
                                series->linked + 1, series->highest);
}
