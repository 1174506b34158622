#include "warden/proof/dossier.h"
#include "common/clock.h"

#include <inttypes.h>
#include <search.h>
#include <unistd.h>

#define DOSSIER_BYTES (4096 * MIB)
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

void dossier_open_for_lengths(struct dossier *dossier, struct str_list keys, struct report *report)
{
    *dossier = (struct dossier){.report = report,
                                .keys = keys,
                                .arena = arena_with_limit(DOSSIER_BYTES),
                                .strands_end = &dossier->strands};
}

bool dossier_open(struct dossier *dossier, struct str_list keys, struct report *report,
                  struct error *err)
{
    dossier_open_for_lengths(dossier, keys, report);
    dossier->marks = tmpfile();
    return dossier->marks || fail_errno(err, "cannot make a temporary file in " P_tmpdir);
}

static void leave_to_arena(void *item)
{
    (void)item;
}

void dossier_close(struct dossier *dossier)
{
    tdestroy(dossier->strands_by_id, leave_to_arena);
    tdestroy(dossier->series_by_id, leave_to_arena);
    tdestroy(dossier->keys_seen, leave_to_arena);
    if (dossier->marks)
        (void)fclose(dossier->marks);
    arena_release(&dossier->arena);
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

static void *add(struct dossier *dossier, void **tree, struct str id, size_t size,
                 struct error *err)
{
    struct str *item = arena_alloc(&dossier->arena, 1, size, err);
    if (!item || !arena_copy(&dossier->arena, id, item, err))
        return NULL;
    if (tsearch(item, tree, by_id))
        return item;
    error_set(err, ERR_RETRY, "out of memory");
    return NULL;
}

struct strand *dossier_strand(struct dossier *dossier, struct str id, struct error *err)
{
    struct strand *strand = find(&dossier->strands_by_id, id);
    if (strand)
        return strand;
    strand = add(dossier, &dossier->strands_by_id, id, sizeof *strand, err);
    if (strand) {
        *dossier->strands_end = strand;
        dossier->strands_end = &strand->next;
    }
    return strand;
}

static off_t place_of(off_t mark)
{
    return (mark - 1) * (off_t)sizeof(struct filed_mark);
}

static bool file_mark(struct dossier *dossier, struct strand *strand, const struct chain_mark *mark,
                      struct error *err)
{
    strand->signed_length = mark->length;
    if (!dossier->marks)
        return true;
    const int fd = fileno(dossier->marks);
    const struct filed_mark filed = {.mark = *mark};
    const off_t number = ++dossier->mark_count;
    const off_t link = place_of(strand->last_mark) + (off_t)offsetof(struct filed_mark, next);
    if (pwrite(fd, &filed, sizeof filed, place_of(number)) != sizeof filed ||
        (strand->last_mark && pwrite(fd, &number, sizeof number, link) != sizeof number))
        return fail_errno(err, "cannot write a temporary file in " P_tmpdir);
    strand->unread_mark = strand->unread_mark ?: number;
    strand->last_mark = number;
    return true;
}

bool dossier_next_mark(struct dossier *dossier, struct strand *strand, struct chain_mark *out,
                       struct error *err)
{
    struct filed_mark filed = {0};
    if (strand->unread_mark && pread(fileno(dossier->marks), &filed, sizeof filed,
                                     place_of(strand->unread_mark)) != sizeof filed)
        return fail_errno(err, "cannot read a temporary file");
    strand->unread_mark = filed.next;
    *out = filed.mark;
    return true;
}

bool strand_ends_at_gap(const struct strand *strand, const struct chain_mark *end)
{
    return strand->lost_to && end->length == strand->kept.length &&
           str_is(str_from(end->head.hex), strand->kept.head.hex);
}

enum record_type { CHECKPOINT, PRUNING, GAP };

static bool take_ends(struct dossier *dossier, const struct json *record, enum record_type type,
                      struct error *err)
{
    JSON_EACH (item, json_get(record, "chains")) {
        struct str id;
        struct chain_mark end;
        if (!seal_read_end(item, &id, &end))
            continue;
        struct strand *strand = dossier_strand(dossier, id, err);
        if (!strand)
            return false;
        if (type == PRUNING && end.length > strand->pruned.length)
            strand->pruned = end;
        int64_t lost_to = 0;
        if (type == GAP && json_get_int(item, "lost_to", &lost_to) && lost_to >= strand->lost_to) {
            strand->kept = end;
            strand->lost_to = lost_to;
        }
        if (type == CHECKPOINT && end.length > strand->signed_length &&
            !file_mark(dossier, strand, &end, err))
            return false;
    }
    return true;
}

static bool take_checkpoint(struct dossier *dossier, const struct seal *seal, int64_t number,
                            bool *is_news, struct error *err)
{
    const struct str id = json_get_string(seal->record, "series");
    struct series *series = find(&dossier->series_by_id, id);
    if (!series) {
        series = add(dossier, &dossier->series_by_id, id, sizeof *series, err);
        if (!series)
            return false;
        series->next = dossier->series;
        dossier->series = series;
    }
    if (number - 1 == series->linked &&
        str_is(json_get_string(seal->record, "previous"), series->last_linked.hex)) {
        series->linked = number;
        series->last_linked = digest_of(seal->text);
        dossier->report->checkpoints++;
        *is_news = true;
    }
    if (number > series->highest) {
        series->highest = number;
        *is_news = true;
    }

    int64_t at = 0;
    struct error ignored;
    if (clock_parse(json_get_string(seal->record, "at"), &at, &ignored) &&
        at > dossier->report->last_signed_at)
        dossier->report->last_signed_at = at;
    return (find(&dossier->keys_seen, seal->key) ||
            add(dossier, &dossier->keys_seen, seal->key, sizeof seal->key, err)) &&
           take_ends(dossier, seal->record, CHECKPOINT, err);
}

static bool take_pruning(struct dossier *dossier, const struct seal *seal, int64_t through,
                         bool *is_news, struct error *err)
{
    for (size_t i = 0; i < dossier->pruning_count; i++)
        if (dossier->prunings[i].through == through)
            return true;
    struct pruning *pruning =
        ARENA_PUSH(&dossier->arena, dossier->prunings, dossier->pruning_count, err);
    if (!pruning)
        return false;
    *pruning = (struct pruning){.through = through,
                                .rows = chain_hash_from(json_get_string(seal->record, "rows"))};
    *is_news = true;
    return take_ends(dossier, seal->record, PRUNING, err);
}

static bool take_gap(struct dossier *dossier, const struct seal *seal, int64_t number,
                     bool *is_news, struct error *err)
{
    struct recorded_gap gap = {.number = number};
    struct error ignored;
    if (!clock_parse(json_get_string(seal->record, "at"), &gap.at, &ignored) ||
        !json_get_int(seal->record, "events", &gap.events))
        return true;
    for (size_t i = 0; i < dossier->gap_count; i++)
        if (dossier->gaps[i].number == number && dossier->gaps[i].at == gap.at)
            return true;
    if (!ARENA_PUSH(&dossier->arena, dossier->gaps, dossier->gap_count, err))
        return false;
    dossier->gaps[dossier->gap_count - 1] = gap;
    *is_news = true;
    return take_ends(dossier, seal->record, GAP, err);
}

/* `number` is the place of a checkpoint or a gap among its like, or the last event of a pruning. */
static bool judge(const struct dossier *dossier, const struct seal *seal, enum record_type *type,
                  int64_t *number, struct error *why)
{
    const struct str name = json_get_string(seal->record, "type");
    *type = str_is(name, "prune") ? PRUNING : str_is(name, "gap") ? GAP : CHECKPOINT;
    if (!str_is_among(name, "checkpoint prune gap") ||
        !json_get_int(seal->record, *type == PRUNING ? "through" : "number", number) || *number < 1)
        return fail(why, ERR_INVALID, "it is no record that this version knows");
    const bool counts = dossier->keys.count
                            ? str_list_has(dossier->keys, seal->key)
                            : *type == CHECKPOINT || find(&dossier->keys_seen, seal->key);
    return counts || fail(why, ERR_INVALID, "it was signed by %.*s, which is no accepted key",
                          STR_ARG(seal->key));
}

bool dossier_take(struct dossier *dossier, struct str line, const char *where, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RECORD_ARENA_BYTES);
    struct seal seal;
    enum record_type type = CHECKPOINT;
    int64_t number = 0;
    if (!seal_open(&arena, line, &seal, err) || !judge(dossier, &seal, &type, &number, err)) {
        if (err->kind != ERR_INVALID)
            return false;
        report_ignored(dossier->report, where, err->text);
        return true;
    }
    bool is_news = false;
    if (!(type == PRUNING ? take_pruning
          : type == GAP   ? take_gap
                          : take_checkpoint)(dossier, &seal, number, &is_news, err))
        return false;
    /* Anybody could have added members around the record, so its line is written anew. */
    if (is_news && dossier->copy)
        fprintf(dossier->copy, "{\"key\":\"%.*s\",\"signature\":\"%.*s\",\"record\":%.*s}\n",
                STR_ARG(seal.key), STR_ARG(seal.signature), STR_ARG(seal.text));
    return true;
}

void dossier_check_series(const struct dossier *dossier)
{
    for (const struct series *series = dossier->series; series; series = series->next)
        if (series->linked < series->highest)
            report_fault(dossier->report, "series", series->id,
                         "checkpoint %" PRId64 " is missing, though there is a checkpoint %" PRId64,
                         series->linked + 1, series->highest);
}
